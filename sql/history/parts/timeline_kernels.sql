-- One row is one kernel of one run in the timeline. Key: run_id, kernel.
CREATE VIEW timeline_kernels AS
SELECT
    timeline.*, kernel, arity,
    lag(run_id) OVER in_series AS previous_run_id,
    lead(run_id) OVER in_series IS NULL AS is_latest
FROM timeline
JOIN run_kernels USING (run_id)
WHERE coalesce(kernel IN getvariable('kernel_names')::VARCHAR[], true)
WINDOW in_series AS (PARTITION BY series, kernel ORDER BY position);
