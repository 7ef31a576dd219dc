-- One row is one input of a sample, with its distinct outputs in order, for the runs and kernels
-- that a view lists. Key: run_id, kernel, in0_bits, in1_bits, in2_bits.
CREATE MACRO sampled_inputs(listing) AS TABLE
SELECT
    run_id, kernel, in0_bits, in1_bits, in2_bits,
    list_sort(list_distinct(list(out_bits))) AS outputs
FROM lanes
SEMI JOIN (FROM query_table(listing) WHERE is_in_this_pass(kernel)) USING (run_id, kernel)
GROUP BY ALL;
