-- One row is a succession between samples in which the kernel's lanes are not the very same.
CREATE VIEW changed_successions AS
SELECT successions.*
FROM successions
JOIN sample_kernels AS before
    ON (before.run_id, before.kernel) = (successions.previous_run_id, successions.kernel)
LEFT JOIN sample_kernels AS after
    ON (after.run_id, after.kernel) = (successions.run_id, successions.kernel)
WHERE before.fingerprint IS DISTINCT FROM after.fingerprint;
