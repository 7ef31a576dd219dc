-- One row is one kernel in one timeline, from its latest run, with the worst device first.
-- Devices are ranked only among those with the same dtype and definition.
SELECT
    kernel, device, variant, host, driver, time, run_id,
    coverage, lanes, diverged, incomparable, max_ulp, mean_ulp, max_error, dtype, definition
FROM result_scores
QUALIFY row_number() OVER (PARTITION BY series, kernel ORDER BY capture DESC, first_part DESC) = 1
ORDER BY
    kernel, dtype, definition NULLS FIRST, max_ulp DESC NULLS FIRST, incomparable DESC, max_error DESC, series;
