-- One row is one lane of `judged` that has a reference and lies in the range, with its distance,
-- its error, and the cell that it counts towards.
--
-- A cell is block << 32 | kernel number << 16 | run number << 9 | sign and binade, or class. Its
-- low word is the part: one row of the result. A run that is measured alone has the number 0.
-- DuckDB groups by one number in two thirds of the time that three columns take.
CREATE MACRO measured(split, low, high) AS TABLE
SELECT
    CASE split
        WHEN 'binade' THEN cell + (in0_bits >> f32_fraction_width())
        WHEN 'class'
            THEN cell + list_position(classes(), difference_class(out_bits, ref_bits, flushed_bits))
        ELSE cell
    END AS cell,
    in0_bits, in1_bits, in2_bits, out_bits, ref_bits,
    ulp(out_bits, ref_bits) AS ulp,
    ulp_error(out_bits, ref_bits, residual) AS error,
    -- Never orders two lanes against (ulp, error), though it may tie them. `least` is slower.
    4 * ulp::DOUBLE + if(error < 4, error, 4) AS severity
FROM judged
WHERE ref_bits IS NOT NULL
    AND (
        low IS NULL
        OR ordinal(in0_bits) BETWEEN low AND high
        AND (arity < 2 OR ordinal(in1_bits) BETWEEN low AND high)
        AND (arity < 3 OR ordinal(in2_bits) BETWEEN low AND high)
    );
