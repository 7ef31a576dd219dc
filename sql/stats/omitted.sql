-- One row is the count of one part's lanes that have the same distance, and are not in `judged`.
-- The worst lane with that distance is in `judged`, so these lanes change none of the part's peaks.
INSERT INTO tallies (part, lanes, comparable, diverged, total_ulp)
SELECT part, lanes, lanes, lanes * sign(ulp), lanes * ulp
FROM omitted
WHERE lanes > 0;
