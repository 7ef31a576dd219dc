-- One row is one input whose output has changed on a device and variant, and the first run in which it did.
WITH steps AS (
    SELECT
        *,
        [in0_bits, in1_bits, in2_bits][:arity] AS inputs,
        lag(outputs) OVER in_series AS outputs_before,
        lag(run_id) OVER in_series AS run_before
    FROM changing_kernels
    JOIN sampled_inputs('changing_kernels') USING (run_id, kernel)
    WHERE coalesce(inputs = getvariable('operands')::UINTEGER[], true)
    WINDOW in_series AS (PARTITION BY series, kernel, in0_bits, in1_bits, in2_bits ORDER BY position)
)

SELECT
    device, variant, kernel, inputs, outputs_before, outputs AS outputs_after, driver, step,
    count(*) OVER same_input AS changes, run_before AS previous_run_id, run_id
FROM steps
WHERE outputs <> outputs_before
WINDOW same_input AS (PARTITION BY series, kernel, in0_bits, in1_bits, in2_bits)
QUALIFY position = min(position) OVER same_input
ORDER BY device, variant, position, kernel, inputs;
