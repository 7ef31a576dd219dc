-- One row is one kernel of one run in the timeline. Key: run_id, kernel.
-- If a result came in parts, the last part that has the kernel stands for them all: `last_part_id`.
CREATE VIEW timeline_kernels AS
SELECT
    timeline.*, kernel, arity, definition,
    arg_max(run_id, position) FILTER (NOT is_replaced)
        OVER (PARTITION BY first_part, kernel) AS last_part_id,
    position = max(position) FILTER (NOT is_replaced) OVER (PARTITION BY series, kernel) AS is_latest
FROM timeline
JOIN run_kernels USING (run_id)
WHERE coalesce(kernel IN getvariable('kernel_names')::VARCHAR[], true);
