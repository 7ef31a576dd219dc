-- One row is one input on which one device or variant differs, while at least two others all agree.
WITH output_groups AS (
    SELECT
        kernel, [in0_bits, in1_bits, in2_bits][:arity] AS inputs, outputs,
        count(*) AS members, min(run_id) AS run_id
    FROM latest_kernels
    JOIN outputs_by_input('latest_kernels') USING (run_id, kernel)
    WHERE coalesce(inputs = getvariable('operands')::UINTEGER[], true)
    GROUP BY ALL
),

one_against_many AS (
    SELECT
        kernel, inputs, arg_min(run_id, members) AS run_id, arg_min(outputs, members) AS outputs,
        arg_max(outputs, members) AS others_outputs, max(members) AS others
    FROM output_groups
    GROUP BY ALL
    HAVING count(*) = 2 AND min(members) = 1 AND max(members) >= 2
)

SELECT device, variant, kernel, inputs, outputs, others_outputs, others, run_id
FROM one_against_many
JOIN timeline USING (run_id)
ORDER BY device, variant, kernel, inputs;
