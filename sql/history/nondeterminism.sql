-- One row is one kernel of a run that gave an input two answers, or another answer than its repeat did.
WITH answers AS (
    SELECT *, [in0_bits, in1_bits, in2_bits][:arity] AS operands
    FROM doubtful_kernels
    JOIN sampled_inputs('doubtful_kernels') USING (run_id, kernel)
),

repeats AS (
    SELECT
        run_id, kernel, operands, outputs,
        lag(outputs) OVER alike AS other_outputs, lag(run_id) OVER alike AS other_run_id
    FROM answers
    WHERE driver IS NOT NULL
    WINDOW alike AS (
        PARTITION BY series, driver, host, labels, source_hash, kernel, in0_bits, in1_bits, in2_bits
        ORDER BY position
    )
),

unstable AS (
    SELECT run_id, kernel, NULL AS other_run_id, operands, outputs FROM answers WHERE len(outputs) > 1
    UNION ALL
    SELECT run_id, kernel, other_run_id, operands, list_sort(list_distinct(outputs || other_outputs))
    FROM repeats
    WHERE outputs <> other_outputs
)

SELECT
    device, variant, driver, kernel, count(*) AS unstable_inputs,
    min(operands) AS inputs, arg_min(outputs, operands) AS outputs, run_id, other_run_id
FROM unstable
JOIN timeline USING (run_id)
GROUP BY device, variant, driver, kernel, run_id, other_run_id, position
ORDER BY device, variant, position, kernel, other_run_id NULLS FIRST;
