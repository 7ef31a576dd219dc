-- One row is one kernel of one device and variant under one driver, from its latest run there.
SELECT
    device, variant, kernel, driver, step, run_id, kernel_scores.* EXCLUDE (run_id, kernel)
FROM timeline_kernels
JOIN kernel_scores USING (run_id, kernel)
QUALIFY position = max(position) OVER (PARTITION BY series, kernel, driver, step)
ORDER BY device, variant, kernel, position;
