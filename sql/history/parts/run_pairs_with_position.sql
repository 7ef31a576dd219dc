-- One row is one kernel of a run at one position, paired with the last earlier run of the series that
-- had the kernel. A kernel that the run lacks, but the run just before it had, gets a row too, so that
-- lost coverage shows. Key: position, kernel.
CREATE VIEW run_pairs_with_position AS
WITH consecutive AS (
    SELECT
        position, run_id,
        lag(run_id) OVER (PARTITION BY series, part ORDER BY position) AS previous_run_id
    FROM appearances
),

selected_kernels AS (
    FROM run_kernels WHERE coalesce(kernel IN getvariable('kernel_names')::VARCHAR[], true)
)

SELECT
    position, run_id, kernel, arity,
    lag(run_id) OVER (PARTITION BY series, part, kernel ORDER BY position) AS previous_run_id
FROM appearances
JOIN selected_kernels USING (run_id)
QUALIFY previous_run_id IS NOT NULL
UNION ALL
SELECT position, consecutive.run_id, before.kernel, before.arity, previous_run_id
FROM consecutive
JOIN selected_kernels AS before ON before.run_id = previous_run_id
ANTI JOIN selected_kernels AS after ON after.run_id = consecutive.run_id AND after.kernel = before.kernel;
