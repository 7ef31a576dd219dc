-- One row is one input of a run that is not a sweep, with its distinct outputs in order.
-- Key: run_id, kernel, in0_bits, in1_bits, in2_bits.
CREATE VIEW sampled_inputs AS
SELECT
    run_id, kernel, in0_bits, in1_bits, in2_bits,
    list_sort(list_distinct(list(out_bits))) AS outputs
FROM lanes
SEMI JOIN (FROM timeline WHERE NOT is_sweep) USING (run_id)
WHERE coalesce(kernel IN getvariable('kernel_names')::VARCHAR[], true)
GROUP BY ALL;
