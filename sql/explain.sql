-- One row is an output that one device, variant and driver gave for one input, and its latest run.
-- $definition is NULL for a shipped kernel.
SELECT out_bits, arg_max(run_id, position) AS run_id
FROM lanes
JOIN timeline USING (run_id)
SEMI JOIN (
    FROM run_kernels WHERE dtype = $dtype AND definition IS NOT DISTINCT FROM $definition::VARCHAR
) USING (run_id, kernel)
WHERE kernel = $kernel AND in0_bits = $a AND in1_bits = $b AND in2_bits = $c
GROUP BY device, variant, driver, out_bits
ORDER BY device, variant, max(position), out_bits;
