-- One row is one lane of `subject` whose operands `baseline` has too, with the baseline's output
-- as its reference. Of several outputs for one input the nearest counts, so no row is multiplied.
CREATE TEMPORARY TABLE judged AS
WITH answers AS (
    SELECT kernel, in0_bits, in1_bits, in2_bits, list(DISTINCT out_bits) AS outputs
    FROM baseline
    GROUP BY ALL
),

paired AS (
    SELECT
        subject.*,
        if(
            len(outputs) = 1,
            outputs[1],
            list_min([
                {ulp: coalesce(ulp(out_bits, bits, $dtype), 2 ** 32), other: bits <> out_bits, bits: bits}
                FOR bits IN outputs
            ]).bits
        ) AS recorded,
        -- A reference corpus has only one of the two right results of an overflow.
        if(
            $baseline_is_reference AND has_overflowed(ref_bits, residual, $dtype)
            AND (is_nan(recorded, $dtype) OR recorded = reference_beside(0, ref_bits, residual, $dtype)),
            ref_bits,
            recorded
        ) AS nearest
    FROM subject
    JOIN answers USING (kernel, in0_bits, in1_bits, in2_bits)
)

SELECT
    cell, kernel, float_operands, is_cast, in0_bits, in1_bits, in2_bits, out_bits,
    nearest AS ref_bits,
    -- A reference corpus stands for the exact value; a device's output is taken as exact itself.
    if($baseline_is_reference AND nearest = paired.ref_bits, residual, 0) AS residual,
    if(
        zero_is_flush(out_bits, nearest, paired.ref_bits, $dtype),
        list_append(flushed_bits, 0::UINTEGER),
        flushed_bits
    ) AS flushed_bits
FROM paired;
