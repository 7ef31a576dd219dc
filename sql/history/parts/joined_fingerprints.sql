-- One row is one kernel of a result, with the fingerprints of its parts joined. `run_id` is the last
-- part's. Key: run_id, kernel.
CREATE VIEW joined_fingerprints AS
SELECT
    last_part_id AS run_id, kernel, is_sweep,
    string_agg(DISTINCT fingerprint, '+' ORDER BY fingerprint) AS fingerprint
FROM timeline_kernels
JOIN stored_fingerprints USING (run_id, kernel)
WHERE NOT is_replaced
GROUP BY last_part_id, kernel, is_sweep;
