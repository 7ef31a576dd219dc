-- One row is a row of `regressions`, before the hosts that agree are joined. Key: position, kernel.
CREATE VIEW regressions_by_host AS
WITH described AS (
    SELECT
        after.time, after.host, after.device, after.variant, changes.kernel,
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
        before.run_id AS previous_run_id, after.run_id, after.series, after.position,
        {was: was.fingerprint, now: now.fingerprint} AS fingerprints
    FROM (FROM sample_changes UNION ALL BY NAME FROM sweep_changes) AS changes
    JOIN run_pairs_with_position AS pairs USING (run_id, previous_run_id, kernel)
    JOIN appearances AS after
        ON (after.first_part, after.run_id) = (pairs.first_part, coalesce(part_id, changes.run_id))
    JOIN timeline AS before ON before.run_id = coalesce(previous_part_id, changes.previous_run_id)
    LEFT JOIN joined_fingerprints AS was
        ON (was.run_id, was.kernel) = (changes.previous_run_id, changes.kernel)
    LEFT JOIN joined_fingerprints AS now ON (now.run_id, now.kernel) = (changes.run_id, changes.kernel)
    WHERE has_changed OR lost > 0
)

SELECT
    * EXCLUDE (series, fingerprints),
    change_id(host, previous_driver, driver, run_id, time, {
        fingerprints: fingerprints,
        -- A host that takes an update, goes back, and takes it again has changed twice.
        turn: row_number() OVER (PARTITION BY series, kernel, previous_driver, driver ORDER BY position)
    }) AS change_id
FROM described;
