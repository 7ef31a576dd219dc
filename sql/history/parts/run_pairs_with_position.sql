-- One row is one kernel of a run at one position, paired with the last earlier run of the series that
-- had the kernel. A kernel that a capture lacks, but the capture just before it had, gets a row too,
-- with the capture's last run, so that lost coverage shows. Key: position, kernel.
CREATE VIEW run_pairs_with_position AS
WITH present AS (
    SELECT series, part, capture, position, run_id, kernel, arity
    FROM appearances
    JOIN run_kernels USING (run_id)
    WHERE coalesce(kernel IN getvariable('kernel_names')::VARCHAR[], true)
),

with_neighbours AS (
    SELECT
        *, lag(run_id) OVER of_kernel AS previous_run_id, lead(capture) OVER of_kernel AS next_capture
    FROM present
    WINDOW of_kernel AS (PARTITION BY series, part, kernel ORDER BY position)
),

captures AS (
    SELECT series, part, capture, max(position) AS position, arg_max(run_id, position) AS run_id
    FROM appearances
    GROUP BY ALL
)

SELECT position, run_id, kernel, arity, previous_run_id
FROM with_neighbours
WHERE previous_run_id IS NOT NULL
UNION ALL
SELECT after.position, after.run_id, kernel, arity, before.run_id
FROM with_neighbours AS before
JOIN captures AS after
    ON (after.series, after.part, after.capture) = (before.series, before.part, before.capture + 1)
WHERE coalesce(next_capture > after.capture, true);
