-- One row is a row of `regressions`, with its series, position and time, by which `ulpmap history`
-- filters and sorts. Key: position, kernel.
CREATE VIEW regressions_with_position AS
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
JOIN run_pairs_with_position AS pairs USING (run_id, previous_run_id, kernel)
JOIN appearances AS after ON after.position = pairs.position
JOIN timeline AS before ON before.run_id = changes.previous_run_id
WHERE has_changed OR lost > 0
ORDER BY after.series, after.position, kernel;
