-- One row is one lane beside its reference. With no reference, the last four columns are NULL.
-- An integer kernel has a class, but no distance or error.
CREATE VIEW errors AS
WITH typed AS (
    SELECT *, NOT is_integer_kernel(kernel) AS is_float
    FROM stored_judged_lanes
)
SELECT
    run_id, kernel, lane, in0_bits, in1_bits, in2_bits, out_bits, ref_bits,
    if(is_float, ulp(out_bits, ref_bits), NULL) AS ulp,
    if(is_float, ulp_error(out_bits, ref_bits, residual), NULL) AS error,
    CASE
        WHEN ref_bits IS NULL THEN NULL
        WHEN is_float THEN difference_class(out_bits, ref_bits, flushed_bits)
        ELSE if(out_bits = ref_bits, 'same', 'value')
    END AS class
FROM typed;
