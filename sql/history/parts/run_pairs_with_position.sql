-- One row is one kernel at one appearance of a run, and the last earlier run of its series that had
-- that kernel; or a kernel that the run just before had, and this one lacks. Key: position, kernel.
CREATE VIEW placed_successions AS
WITH consecutive AS (
    SELECT position, run_id, lag(run_id) OVER (PARTITION BY series ORDER BY position) AS previous_run_id
    FROM appearances
),

kernels_asked AS (
    FROM run_kernels WHERE coalesce(kernel IN getvariable('kernel_names')::VARCHAR[], true)
)

SELECT
    position, run_id, kernel, arity,
    lag(run_id) OVER (PARTITION BY series, kernel ORDER BY position) AS previous_run_id
FROM appearances
JOIN kernels_asked USING (run_id)
QUALIFY previous_run_id IS NOT NULL
UNION ALL
SELECT position, consecutive.run_id, before.kernel, before.arity, previous_run_id
FROM consecutive
JOIN kernels_asked AS before ON before.run_id = previous_run_id
ANTI JOIN kernels_asked AS after ON after.run_id = consecutive.run_id AND after.kernel = before.kernel;
