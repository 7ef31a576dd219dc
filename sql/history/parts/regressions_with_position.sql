-- One row is one of `regressions`, with its place in the history. Key: position, kernel.
CREATE VIEW placed_regressions AS
SELECT
    after.device, after.variant, kernel,
    CASE
        WHEN has_worse AND has_better THEN 'mixed'
        WHEN has_worse THEN 'regression'
        WHEN has_better THEN 'fix'
        WHEN has_changed THEN 'changed'
        ELSE 'lost_coverage'
    END AS verdict,
    before.driver AS previous_driver, after.driver, after.step,
    common, changed, worse, better, lost, gained, max_ulp_before, max_ulp_after,
    inputs, outputs_before, outputs_after,
    changes.previous_run_id, changes.run_id, after.series, after.position, after.time
FROM (FROM sample_changes UNION ALL BY NAME FROM sweep_changes) AS changes
JOIN placed_successions AS placed USING (run_id, previous_run_id, kernel)
JOIN appearances AS after ON after.position = placed.position
JOIN timeline AS before ON before.run_id = changes.previous_run_id
WHERE has_changed OR lost > 0
ORDER BY after.series, after.position, kernel;
