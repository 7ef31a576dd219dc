-- One row is one verdict that `cache import` brought in. It has no times. Key: trial_id, imported_from.
CREATE VIEW certificates AS
SELECT DISTINCT
    * EXCLUDE (tuning_id, build_ns, cold_ns, warm_ns, samples_ns, clock),
    (versioned_op(op), oracle_version) IN (FROM op_versions) AS is_current
FROM stored_trials
WHERE imported_from IS NOT NULL;
