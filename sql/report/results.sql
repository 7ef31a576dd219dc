-- One row is one kernel of one run in the table `wanted`. An integer kernel has no statistics.
SELECT
    run_id, kernel, classes, coverage, diverged, incomparable, max_error,
    max_error_inputs, worst_inputs, worst_output, worst_reference, incomparable_inputs
FROM wanted
JOIN stored_distributions USING (run_id, kernel)
LEFT JOIN kernel_stats USING (run_id, kernel)
ORDER BY run_id, kernel;
