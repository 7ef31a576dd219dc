-- One row is one kernel's part: its counts, and what the lanes to name must reach. Key: part.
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
    -- Where every lane is perfect they all tie, and the smallest operand decides.
    if(peak_severity = 0 AND odd_bits IS NULL, min(first_bits), NULL) AS perfect_bits
FROM tallies
GROUP BY part;
