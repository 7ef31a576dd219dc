-- One row is one kernel in one timeline, from the latest run with each driver.
SELECT
    device, variant, host, kernel, driver, step, time, run_id,
    coverage, lanes, diverged, incomparable, max_ulp, mean_ulp, max_error
FROM result_scores
QUALIFY row_number() OVER (
    PARTITION BY series, kernel, driver, step ORDER BY capture DESC, first_part DESC
) = 1
ORDER BY series, kernel, position;
