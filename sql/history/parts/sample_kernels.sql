-- One row is one kernel of a sample (a run that is not a sweep) in the timeline, with its fingerprint.
-- Key: run_id, kernel.
CREATE VIEW sample_kernels AS
SELECT *
FROM timeline_kernels
JOIN stored_fingerprints USING (run_id, kernel)
WHERE NOT is_sweep;
