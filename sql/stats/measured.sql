-- One row is one lane of `judged` that has a reference and lies in the range, with its distance,
-- its error, and the cell that it counts towards. All of the lanes give the format `dtype`.
--
-- A cell is block << 32 | kernel number << 16 | run number << 9 | sign and binade, or class. Its
-- low word is the part: one row of the result. A run that is measured alone has the number 0.
-- DuckDB groups by one number in two thirds of the time that three columns take.
--
-- A range is its lowest and highest ordinal. A cast's operand is a float32, so it has `f32_range`.
-- Its ordinal is written out, since this connection's macros work only in `dtype`.
CREATE MACRO measured(dtype, split, range, f32_range) AS TABLE
SELECT
    CASE split
        WHEN 'binade' THEN cell + (in0_bits >> if(
            dtype <> 'f32' AND is_cast, f32_fraction_width()::UTINYINT, format_fraction_width(dtype)
        ))
        WHEN 'class' THEN cell
            + list_position(classes(), difference_class(out_bits, ref_bits, flushed_bits, dtype))
        ELSE cell
    END AS cell,
    in0_bits, in1_bits, in2_bits, out_bits, ref_bits,
    ulp(out_bits, ref_bits, dtype) AS ulp,
    ulp_error(out_bits, ref_bits, residual, dtype) AS error,
    -- Never orders two lanes against (ulp, error), though it may tie them. `least` is slower.
    4 * ulp::DOUBLE + if(error < 4, error, 4) AS severity
FROM judged
WHERE ref_bits IS NOT NULL
    AND CASE
        WHEN range IS NULL THEN true
        WHEN dtype <> 'f32' AND is_cast
            THEN if(in0_bits < f32_sign(), in0_bits::BIGINT, f32_sign() - in0_bits)
                BETWEEN f32_range[1] AND f32_range[2]
        ELSE ordinal(in0_bits, dtype) BETWEEN range[1] AND range[2]
            AND (float_operands < 2 OR ordinal(in1_bits, dtype) BETWEEN range[1] AND range[2])
            AND (float_operands < 3 OR ordinal(in2_bits, dtype) BETWEEN range[1] AND range[2])
    END;
