-- One row is one routine of one library on one device, from the latest suite that has it.
SELECT
    concat_ws(
        ', ', library, nullif(device, library), nullif(options, ''), if(subnormals, 'subnormals', NULL),
        nullif(thresholds, 'wgblas') || ' thresholds'
    ) AS subject,
    routine, metric, threshold, verdict, runs, failed + directed_failed AS failed,
    if(isfinite(largest), largest, NULL) AS worst -- The page's JSON cannot hold an infinity.
FROM (SELECT *, greatest(worst, directed_worst) AS largest FROM fixture_stats)
QUALIFY row_number() OVER (
    PARTITION BY subject, routine, metric ORDER BY captured_at DESC, suite_id
) = 1
ORDER BY subject, routine;
