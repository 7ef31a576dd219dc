-- One row is one kernel in one timeline, from its latest run, with the worst device first.
-- Devices are ranked only among those with the same dtype and definition.
-- If the latest result came in parts, the row is that of the worst part.
SELECT
    kernel, device, variant, host, driver, time, run_id, kernel_scores.* EXCLUDE (run_id, kernel),
    dtype, definition
FROM timeline_kernels
JOIN kernel_scores USING (run_id, kernel)
QUALIFY row_number() OVER (
    PARTITION BY series, kernel
    ORDER BY
        capture DESC, first_part DESC, incomparable > 0 DESC, max_ulp DESC, max_error DESC, position DESC
) = 1
ORDER BY
    kernel, dtype, definition NULLS FIRST, max_ulp DESC NULLS FIRST, incomparable DESC, max_error DESC, series;
