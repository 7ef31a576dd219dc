-- One row is one part (a kernel, or a binade or class of one): its counts, and the peak values that
-- identify its worst lanes. Key: part.
CREATE TEMPORARY TABLE peaks AS
SELECT
    part,
    sum(lanes)::BIGINT AS lanes,
    sum(comparable)::BIGINT AS comparable,
    sum(diverged)::BIGINT AS diverged,
    sum(total_ulp) AS total_ulp,
    max(severity) AS peak_severity,
    max(max_error) AS peak_error,
    min(first_incomparable_bits) AS odd_bits,
    -- If no lane has any error, all lanes tie, and the one with the smallest operand is shown.
    if(peak_severity = 0 AND odd_bits IS NULL, min(first_bits), NULL) AS perfect_bits
FROM tallies
GROUP BY part;
