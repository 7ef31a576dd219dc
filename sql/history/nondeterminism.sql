-- One row is one kernel of a run that gave two outputs for one input, or that differs from a repeat of the run.
WITH results AS (
    SELECT *, [in0_bits, in1_bits, in2_bits][:arity] AS operands
    FROM possibly_unstable_kernels
    JOIN outputs_by_input('possibly_unstable_kernels') USING (run_id, kernel)
),

repeats AS (
    SELECT
        run_id, kernel, operands, outputs,
        lag(outputs) OVER same_setup AS other_outputs, lag(run_id) OVER same_setup AS other_run_id
    FROM results
    WHERE driver IS NOT NULL
    WINDOW same_setup AS (
        PARTITION BY series, driver, host, labels, source_hash, kernel, in0_bits, in1_bits, in2_bits
        ORDER BY position
    )
),

unstable AS (
    SELECT run_id, kernel, NULL AS other_run_id, operands, outputs FROM results WHERE len(outputs) > 1
    UNION ALL
    SELECT run_id, kernel, other_run_id, operands, list_sort(list_distinct(outputs || other_outputs))
    FROM repeats
    WHERE outputs <> other_outputs
)

SELECT
    device, variant, host, driver, time, kernel, count(*) AS unstable_inputs,
    min(operands) AS inputs, arg_min(outputs, operands) AS outputs, run_id, other_run_id
FROM unstable
JOIN timeline USING (run_id)
GROUP BY device, variant, host, driver, time, series, kernel, run_id, other_run_id, position
ORDER BY series, position, kernel, other_run_id NULLS FIRST;
