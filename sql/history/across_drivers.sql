-- One row is one kernel in one timeline, from the latest run with each driver.
-- If that result came in parts, the row is that of the worst part.
SELECT
    device, variant, host, kernel, driver, step, time, run_id,
    kernel_scores.* EXCLUDE (run_id, kernel)
FROM timeline_kernels
JOIN kernel_scores USING (run_id, kernel)
QUALIFY row_number() OVER (
    PARTITION BY series, kernel, driver, step
    ORDER BY
        capture DESC, first_part DESC, incomparable > 0 DESC, max_ulp DESC, max_error DESC, position DESC
) = 1
ORDER BY series, kernel, position;
