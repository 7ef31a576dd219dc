-- One row is one input of one sample, with the sorted list of its distinct outputs. `listing` names a
-- view of the runs and kernels to include. Key: run_id, kernel, in0_bits, in1_bits, in2_bits.
CREATE MACRO outputs_by_input(listing) AS TABLE
SELECT
    run_id, kernel, in0_bits, in1_bits, in2_bits,
    list_sort(list_distinct(list(out_bits))) AS outputs
FROM lanes
SEMI JOIN (FROM query_table(listing) WHERE is_in_this_pass(kernel)) USING (run_id, kernel)
GROUP BY ALL;
