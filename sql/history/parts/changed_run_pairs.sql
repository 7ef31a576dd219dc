-- One row is one of `run_pairs`, for two samples whose lanes of that kernel are not identical.
CREATE VIEW changed_run_pairs AS
SELECT run_pairs.*
FROM run_pairs
JOIN sample_kernels AS before
    ON (before.run_id, before.kernel) = (run_pairs.previous_run_id, run_pairs.kernel)
LEFT JOIN sample_kernels AS after
    ON (after.run_id, after.kernel) = (run_pairs.run_id, run_pairs.kernel)
WHERE before.fingerprint IS DISTINCT FROM after.fingerprint;
