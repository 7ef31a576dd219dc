-- One row is one kernel of one run in the timeline. Key: run_id, kernel.
CREATE VIEW timeline_kernels AS
SELECT
    timeline.*, kernel, arity, definition,
    position = max(position) OVER (PARTITION BY series, kernel) AS is_latest
FROM timeline
JOIN run_kernels USING (run_id)
WHERE coalesce(kernel IN getvariable('kernel_names')::VARCHAR[], true);
