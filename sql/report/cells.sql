-- One row is one cell of the overview: a row of `latest`, with its statistics and its worst lanes.
SELECT
    series, run_id, kernel, is_sweep, classes, histogram,
    coalesce(coverage, if(is_sweep, 'sweep', 'sample')) AS coverage,
    kernel_stats.* EXCLUDE (run_id, kernel, coverage, dtype, definition)
FROM latest
JOIN timeline USING (series, position, run_id)
JOIN stored_distributions USING (run_id, kernel)
LEFT JOIN kernel_stats USING (run_id, kernel)
ORDER BY series, kernel;
