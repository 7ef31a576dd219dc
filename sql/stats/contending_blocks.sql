-- One row is a block that may hold a worst lane, which `stats` must show. Key: block.
SELECT DISTINCT block
FROM tallies
JOIN peaks USING (part)
WHERE first_incomparable_bits = odd_bits
    OR coalesce(first_bits = perfect_bits, severity = peak_severity OR max_error = peak_error)
ORDER BY block;
