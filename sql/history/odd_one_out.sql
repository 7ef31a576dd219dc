-- One row is one input on which two or more devices or variants agree, and just one other differs.
WITH camps AS (
    SELECT
        kernel, [in0_bits, in1_bits, in2_bits][:arity] AS inputs, outputs,
        count(*) AS members, min(run_id) AS run_id
    FROM latest_kernels
    JOIN sampled_inputs('latest_kernels') USING (run_id, kernel)
    WHERE coalesce(inputs = getvariable('operands')::UINTEGER[], true)
    GROUP BY ALL
),

lopsided AS (
    SELECT
        kernel, inputs, arg_min(run_id, members) AS run_id, arg_min(outputs, members) AS outputs,
        arg_max(outputs, members) AS others_outputs, max(members) AS others
    FROM camps
    GROUP BY ALL
    HAVING count(*) = 2 AND min(members) = 1 AND max(members) >= 2
)

SELECT device, variant, kernel, inputs, outputs, others_outputs, others, run_id
FROM lopsided
JOIN timeline USING (run_id)
ORDER BY device, variant, kernel, inputs;
