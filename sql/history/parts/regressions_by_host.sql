-- One row is a row of `regressions`, before the hosts that agree are joined. Key: position, kernel.
CREATE VIEW regressions_by_host AS
WITH described AS (
    SELECT
        after.time, after.host, after.device, after.variant, kernel,
        CASE
            WHEN has_worse AND has_better THEN 'mixed'
            WHEN has_worse THEN 'regression'
            WHEN has_better THEN 'fix'
            WHEN has_changed THEN 'changed'
            ELSE 'lost_coverage'
        END AS verdict,
        before.driver AS previous_driver, after.driver, after.step,
        common, changed, worse, better, lost, gained, max_ulp_before, max_ulp_after,
        new_incomparable, inputs, outputs_before, outputs_after,
        changes.previous_run_id, changes.run_id, after.series, after.position
    FROM (FROM sample_changes UNION ALL BY NAME FROM sweep_changes) AS changes
    JOIN run_pairs_with_position AS pairs USING (run_id, previous_run_id, kernel)
    JOIN appearances AS after ON after.position = pairs.position
    JOIN timeline AS before ON before.run_id = changes.previous_run_id
    WHERE has_changed OR lost > 0
)

SELECT
    described.* EXCLUDE series,
    change_id(host, previous_driver, driver, described.run_id, time, {
        was: was.fingerprint, now: now.fingerprint,
        -- A host that takes an update, goes back, and takes it again has changed twice.
        turn: row_number() OVER (
            PARTITION BY series, described.kernel, previous_driver, driver ORDER BY position
        )
    }) AS change_id
FROM described
LEFT JOIN stored_fingerprints AS was
    ON (was.run_id, was.kernel) = (described.previous_run_id, described.kernel)
LEFT JOIN stored_fingerprints AS now ON (now.run_id, now.kernel) = (described.run_id, described.kernel);
