-- One row is one kernel in one timeline, from the latest run with each driver.
SELECT
    device, variant, host, kernel, driver, step, time, run_id,
    kernel_scores.* EXCLUDE (run_id, kernel)
FROM timeline_kernels
JOIN kernel_scores USING (run_id, kernel)
QUALIFY position = max(position) OVER (PARTITION BY series, kernel, driver, step)
ORDER BY series, kernel, position;
