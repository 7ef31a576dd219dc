-- One row is the counts and peaks of one kernel's part within one block.
-- Key: block, part.
-- This scan sees every lane, so it uses only aggregates of plain numbers.
CREATE TEMPORARY TABLE tallies AS
SELECT
    cell >> 32 AS block,
    cell & 4294967295 AS part,
    count(*) AS lanes,
    count(ulp) AS comparable,
    coalesce(sum(sign(ulp)), 0) AS diverged,
    sum(ulp) AS total_ulp,
    max(severity) AS severity,
    max(error) AS max_error,
    min(in0_bits) AS first_bits,
    min(if(ulp IS NULL, in0_bits, NULL)) AS first_incomparable_bits
FROM measured($dtype, $split, $range, $f32_range)
GROUP BY cell;
