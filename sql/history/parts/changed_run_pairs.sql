-- One row is one of `run_pairs`, for two samples whose lanes of that kernel are not identical.
CREATE VIEW changed_run_pairs AS
SELECT run_pairs.*
FROM run_pairs
JOIN joined_fingerprints AS before
    ON (before.run_id, before.kernel) = (run_pairs.previous_run_id, run_pairs.kernel)
LEFT JOIN joined_fingerprints AS after
    ON (after.run_id, after.kernel) = (run_pairs.run_id, run_pairs.kernel)
WHERE NOT before.is_sweep AND before.fingerprint IS DISTINCT FROM after.fingerprint;
