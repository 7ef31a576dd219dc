-- One row is one kernel of a result at one position, paired with the last earlier result of the series
-- that had the kernel. A result is one run, or several parts, for which the last with the kernel stands.
-- A kernel that a capture lacks, but the capture just before it had, gets a row too, with the
-- capture's last run, so that lost coverage shows. Key: first_part, kernel.
CREATE VIEW run_pairs_with_position AS
WITH present AS (
    SELECT series, capture, first_part, position, run_id, kernel, arity
    FROM appearances
    JOIN run_kernels USING (run_id)
    WHERE NOT is_replaced AND coalesce(kernel IN getvariable('kernel_names')::VARCHAR[], true)
    QUALIFY position = max(position) OVER (PARTITION BY first_part, kernel)
),

with_neighbours AS (
    SELECT
        *, lag(run_id) OVER of_kernel AS previous_run_id, lead(capture) OVER of_kernel AS next_capture
    FROM present
    WINDOW of_kernel AS (PARTITION BY series, kernel ORDER BY capture, first_part)
),

captures AS (
    SELECT series, capture, unnest(arg_max(struct_pack(first_part, run_id), position))
    FROM appearances
    WHERE NOT is_replaced
    GROUP BY series, capture
)

SELECT first_part, run_id, kernel, arity, previous_run_id
FROM with_neighbours
WHERE previous_run_id IS NOT NULL
UNION ALL
SELECT after.first_part, after.run_id, kernel, arity, before.run_id
FROM with_neighbours AS before
JOIN captures AS after ON (after.series, after.capture) = (before.series, before.capture + 1)
WHERE coalesce(next_capture > after.capture, true);
