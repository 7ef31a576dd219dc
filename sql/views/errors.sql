-- One row is one lane beside its reference. With no reference, `ref_bits`, `ulp`, `error` and `class`
-- are NULL. An integer kernel has a class, but no distance or error.
-- Float32 has branches of its own, because the macros are faster if their format is a constant.
CREATE VIEW errors AS
WITH typed AS (
    SELECT *, gives_float(kernel, dtype) AS is_float
    FROM stored_judged_lanes
)
SELECT
    run_id, kernel, lane, in0_bits, in1_bits, in2_bits, out_bits, ref_bits,
    CASE
        WHEN dtype <> 'f32' THEN ulp(out_bits, ref_bits, dtype)
        WHEN is_float THEN ulp(out_bits, ref_bits)
    END AS ulp,
    CASE
        WHEN dtype <> 'f32' THEN ulp_error(out_bits, ref_bits, residual, dtype)
        WHEN is_float THEN ulp_error(out_bits, ref_bits, residual)
    END AS error,
    CASE
        WHEN ref_bits IS NULL THEN NULL
        WHEN dtype <> 'f32' THEN difference_class(out_bits, ref_bits, flushed_bits, dtype)
        WHEN is_float THEN difference_class(out_bits, ref_bits, flushed_bits)
        ELSE if(out_bits = ref_bits, 'same', 'value')
    END AS class,
    dtype
FROM typed;
