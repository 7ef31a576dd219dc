-- One row is one kernel that changed or lost inputs between consecutive runs of a device and variant.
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
    previous_run_id, run_id
FROM (FROM sample_changes UNION ALL BY NAME FROM sweep_changes) AS changes
JOIN timeline AS after USING (run_id)
JOIN timeline AS before ON before.run_id = previous_run_id
WHERE has_changed OR lost > 0
ORDER BY after.device, after.variant, after.position, kernel;
