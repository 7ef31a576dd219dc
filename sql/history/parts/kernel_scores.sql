-- One row is the statistics of one kernel of one run, against the reference or the baseline.
-- Key: run_id, kernel. Against a baseline, a lane counts as diverged if its bits differ at all.
CREATE VIEW kernel_scores AS
SELECT run_id, kernel, coverage, lanes, diverged, incomparable, max_ulp, mean_ulp, max_error
FROM kernel_stats
WHERE getvariable('baseline') IS NULL
UNION ALL
SELECT
    run_id, kernel, 'sample', count(grade),
    count(*) FILTER (grade > 0 AND grade < 4294967296),
    count(*) FILTER (grade = 4294967296),
    max(ulp), avg(ulp), NULL
FROM graded_lanes
WHERE getvariable('baseline') IS NOT NULL
GROUP BY run_id, kernel;
