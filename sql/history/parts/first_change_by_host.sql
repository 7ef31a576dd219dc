-- One row is a row of `first_change`, before the hosts that agree are joined.
-- Key: position, kernel, inputs.
CREATE VIEW first_change_by_host AS
WITH with_previous AS (
    SELECT
        *,
        [in0_bits, in1_bits, in2_bits][:arity] AS inputs,
        lag(outputs) OVER in_series AS outputs_before,
        lag(run_id) OVER in_series AS run_before,
        lag(driver) OVER in_series AS previous_driver
    FROM appearances
    JOIN (SELECT run_id, kernel, arity FROM changed_kernels) USING (run_id)
    JOIN outputs_by_input('changed_kernels') USING (run_id, kernel)
    WHERE is_asked_about(inputs, kernel, dtype)
    WINDOW in_series AS (PARTITION BY series, kernel, in0_bits, in1_bits, in2_bits ORDER BY position)
)

SELECT
    time, host, device, variant, kernel, inputs, outputs_before, outputs AS outputs_after,
    previous_driver, driver, step, count(*) OVER same_input AS changes,
    run_before AS previous_run_id, run_id, position,
    change_id(host, previous_driver, driver, run_id, time, (outputs_before, outputs, changes))
        AS change_id
FROM with_previous
WHERE outputs <> outputs_before
WINDOW same_input AS (PARTITION BY series, kernel, in0_bits, in1_bits, in2_bits)
QUALIFY position = min(position) OVER same_input;
