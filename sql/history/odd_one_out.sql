-- One row is one input on which one device or variant differs, while at least two others all agree.
-- Among the hosts of a single device and variant, it is one host that differs from two or more.
WITH output_groups AS (
    SELECT
        kernel, dtype, definition, [in0_bits, in1_bits, in2_bits][:arity] AS inputs, outputs,
        list(run_id) AS run_ids, list_distinct(list((device, variant))) AS devices
    FROM latest_kernels
    JOIN outputs_by_input('latest_kernels') USING (run_id, kernel)
    WHERE is_asked_about(inputs, kernel, dtype)
    GROUP BY ALL
),

two_answers AS (
    SELECT
        kernel, dtype, definition, inputs,
        arg_min(struct_pack(run_ids, devices, outputs), (len(devices), len(run_ids))) AS odd,
        arg_max(struct_pack(run_ids, devices, outputs), (len(devices), len(run_ids))) AS rest
    FROM output_groups
    GROUP BY ALL
    HAVING count(*) = 2
),

one_against_many AS (
    SELECT
        kernel, inputs, unnest(odd.run_ids) AS run_id, odd.outputs, rest.outputs AS others_outputs,
        len(rest.run_ids) AS others
    FROM two_answers
    WHERE len(odd.devices) = 1
        AND (len(rest.devices) >= 2 OR odd.devices = rest.devices AND len(odd.run_ids) = 1 AND others >= 2)
)

SELECT device, variant, host, driver, time, kernel, inputs, outputs, others_outputs, others, run_id
FROM one_against_many
JOIN timeline USING (run_id)
ORDER BY series, kernel, inputs;
