-- One row is one config of one candidate, as one device ran it through the gates. Key: trial_id.
CREATE VIEW trials AS
SELECT
    * EXCLUDE (tuning_id, imported_from, rank),
    gates[1].result AS oracle_gate,
    gates[2].result AS layout_gate,
    gates[3].result AS shapes_gate,
    gates[4].result AS timing_gate,
    gates[5].result AS replay_gate,
    gates[6].result AS cache_key_gate,
    (versioned_op(op), oracle_version) IN (FROM op_versions) AS is_current
FROM stored_trials
WHERE imported_from IS NULL;
