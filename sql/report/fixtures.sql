-- One row is one routine of one library on one device and host, from the latest suite that has it.
-- Libraries of one name are told apart by the `--library` that opened them.
WITH suites AS (
    SELECT key AS suite_id, body::JSON ->> 'library_option' AS library_option
    FROM stored_facts
    WHERE kind = 'suite' AND is_first
)

SELECT
    concat_ws(
        ' · ', library, nullif(library_option, library), nullif(device, library), nullif(options, ''),
        if(subnormals, 'subnormals', NULL), nullif(thresholds, 'wgblas') || ' thresholds', host
    ) AS subject,
    strftime(captured_at, '%Y-%m-%d') AS day, suite_id, library, library_option, backend, device, options, thresholds,
    routine, is_own, metric, threshold, verdict,
    runs + directed AS cases, failed + directed_failed AS failed, isinf(largest) AS is_infinite,
    if(isfinite(largest), largest, NULL) AS worst -- The page's JSON cannot hold an infinity.
FROM (SELECT *, greatest(worst, directed_worst) AS largest FROM fixture_stats)
JOIN suites USING (suite_id)
JOIN (SELECT suite_id, host FROM fixture_suites) USING (suite_id)
QUALIFY row_number() OVER (PARTITION BY subject, routine ORDER BY captured_at DESC, suite_id) = 1
ORDER BY subject, routine;
