-- One row is a row of `first_change`, with its series, position and time, by which `ulpmap history`
-- filters and sorts. Key: series, kernel, inputs.
CREATE VIEW first_change_with_position AS
WITH with_previous AS (
    SELECT
        *,
        [in0_bits, in1_bits, in2_bits][:arity] AS inputs,
        lag(outputs) OVER in_series AS outputs_before,
        lag(run_id) OVER in_series AS run_before
    FROM appearances
    JOIN (SELECT run_id, kernel, arity FROM changed_kernels) USING (run_id)
    JOIN outputs_by_input('changed_kernels') USING (run_id, kernel)
    WHERE coalesce(inputs = getvariable('operands')::UINTEGER[], true)
    WINDOW in_series AS (PARTITION BY series, kernel, in0_bits, in1_bits, in2_bits ORDER BY position)
)

SELECT
    device, variant, kernel, inputs, outputs_before, outputs AS outputs_after, driver, step,
    count(*) OVER same_input AS changes, run_before AS previous_run_id, run_id,
    series, position, time
FROM with_previous
WHERE outputs <> outputs_before
WINDOW same_input AS (PARTITION BY series, kernel, in0_bits, in1_bits, in2_bits)
QUALIFY position = min(position) OVER same_input
ORDER BY series, position, kernel, inputs;
