-- One row is one difference between two runs, as `ulpmap diff` gives it. Each is named by its id,
-- or a unique prefix. Where an input has several outputs, the unmatched ones are paired off in
-- order, and any that remain are paired with the other side's lowest output. Beside a
-- reference file, both right results of an overflow in e4m3 count as equal.
CREATE MACRO diff(left_run, right_run) AS TABLE
WITH lefts AS (FROM side_of_diff(left_run, right_run)),

rights AS (FROM side_of_diff(right_run, left_run)),

unmatched AS (
    SELECT
        kernel, in0_bits, in1_bits, in2_bits,
        coalesce(lefts.arity, rights.arity) AS arity,
        coalesce(lefts.ref_bits, rights.ref_bits) AS ref_bits,
        coalesce(lefts.residual, rights.residual) AS residual,
        lefts.is_reference OR rights.is_reference AS has_reference,
        coalesce(lefts.flushed_bits, rights.flushed_bits) AS flushed_bits,
        coalesce(lefts.dtype, rights.dtype) AS dtype,
        lefts.outputs[1] AS lowest_left,
        rights.outputs[1] AS lowest_right,
        unnest([a FOR a IN lefts.outputs IF a NOT IN coalesce(rights.outputs, [])]) AS only_left,
        unnest([b FOR b IN rights.outputs IF b NOT IN coalesce(lefts.outputs, [])]) AS only_right
    FROM lefts
    FULL JOIN rights USING (kernel, in0_bits, in1_bits, in2_bits)
    WHERE lefts.outputs IS DISTINCT FROM rights.outputs
),

paired AS (
    SELECT
        *,
        coalesce(only_left, lowest_left) AS a,
        coalesce(only_right, lowest_right) AS b,
        gives_float(kernel, dtype) AS is_float,
        if(zero_is_flush(a, b, ref_bits, dtype), [0::UINTEGER], []) AS flushed_zero
    FROM unmatched
)

SELECT
    kernel, [in0_bits, in1_bits, in2_bits][:arity] AS inputs, a AS left, b AS right,
    CASE
        WHEN b IS NULL THEN 'only_left'
        WHEN a IS NULL THEN 'only_right'
        WHEN NOT is_float THEN 'value'
        ELSE difference_class(a, b, flushed_bits || flushed_zero, dtype)
    END AS class,
    if(is_float, ulp(a, b, dtype), NULL) AS ulp
FROM paired
WHERE (
    has_reference AND a = reference_beside(a, ref_bits, residual, dtype)
    AND b = reference_beside(b, ref_bits, residual, dtype)
) IS NOT TRUE
ORDER BY kernel, inputs, a NULLS FIRST, b NULLS FIRST;
