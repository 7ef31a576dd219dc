-- One row is one routine of one suite, as `ulpmap fixtures` printed it. Key: suite_id, routine.
-- `worst_so_far` covers this and earlier suites with the same library, device, options and metric.
-- A replay of one case says nothing about a library's worst error, and is left out.
CREATE VIEW fixture_stats AS
WITH asked AS (
    SELECT * EXCLUDE routines, unnest(routines, recursive := true)
    FROM fixture_suites
    WHERE NOT is_replay
)

SELECT
    suite_id, captured_at, library, library_version, backend, device, driver, options, subnormals,
    thresholds, routine, is_own, metric, threshold, worst, coalesce(runs, 0) AS runs,
    CASE
        WHEN runs IS NULL THEN 'missing'
        WHEN runs = 0 OR failed + directed_failed > 0 THEN 'fail'
        WHEN known > 0 THEN 'known_failure'
        ELSE 'pass'
    END AS verdict,
    coalesce(failed, 0) AS failed,
    coalesce(directed, 0) AS directed, directed_worst,
    coalesce(directed_failed, 0) AS directed_failed, coalesce(known, 0) AS known,
    worst_arguments,
    max(worst) OVER (
        PARTITION BY library, backend, device, options, subnormals, routine, is_own, metric
        ORDER BY captured_at, suite_id
    ) AS worst_so_far
FROM asked
LEFT JOIN stored_fixture_tallies USING (suite_id, routine)
ORDER BY captured_at, suite_id, routine;
