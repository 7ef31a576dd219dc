-- |output - exact value| in gaps around the exact value; NULL between a NaN and a number.
-- The residual is |exact| - |reference| in 2^-29 gaps. In e4m3, `ref` is from `reference_beside`.
CREATE MACRO ulp_error(out, ref, residual, dtype := 'f32') AS abs(
    CASE
        WHEN out = ref THEN 0::DOUBLE
        -- The common case, with no scaling: both lie inside one binade, which is not the last.
        WHEN xor(out, ref) < format_smallest_normal_bits(dtype)
            AND ref & format_fraction_mask(dtype) <> 0
            AND ref & format_exponent_mask(dtype) <> format_exponent_mask(dtype)
            THEN out::DOUBLE - ref::DOUBLE
        WHEN is_nan(out, dtype) OR is_nan(ref, dtype)
            THEN if(is_nan(out, dtype) AND is_nan(ref, dtype), 0::DOUBLE, NULL)
        -- The gap is that of the float just below the exact value.
        ELSE (
            finite_value(xor(out, ref & format_sign(dtype)), dtype)
            - finite_value(ref & format_magnitude_mask(dtype), dtype)
        ) * pow(2, 1 - format_subnormal_exponent(dtype) - greatest(
            ((ref & format_magnitude_mask(dtype))::INT - (residual <= 0)::INT)
                >> format_fraction_width(dtype),
            1
        ))
    END - if(has_overflowed(ref, residual, dtype), 0, residual) * pow(2, -29)
);
