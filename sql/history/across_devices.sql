-- One row is one kernel in one timeline, from its latest run, with the worst device first.
-- Devices are ranked only among those with the same dtype and definition.
SELECT
    kernel, device, variant, host, driver, time, run_id, kernel_scores.* EXCLUDE (run_id, kernel),
    dtype, definition
FROM timeline_kernels
JOIN kernel_scores USING (run_id, kernel)
WHERE is_latest
ORDER BY
    kernel, dtype, definition NULLS FIRST, max_ulp DESC NULLS FIRST, incomparable DESC, max_error DESC, series;
