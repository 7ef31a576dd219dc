-- |output - exact value| in gaps around the exact value; NULL between a NaN and a number.
-- The residual is |exact| - |reference| in 2^-29 gaps.
CREATE MACRO ulp_error(out, ref, residual) AS abs(
    CASE
        WHEN out = ref THEN 0::DOUBLE
        -- The common case, with no scaling: both lie inside one finite binade.
        WHEN xor(out, ref) < f32_smallest_normal_bits()
            AND ref & f32_fraction_mask() <> 0 AND ref & f32_infinity() <> f32_infinity()
            THEN out::DOUBLE - ref::DOUBLE
        WHEN is_nan(out) OR is_nan(ref) THEN if(is_nan(out) AND is_nan(ref), 0::DOUBLE, NULL)
        -- The gap is that of the float just below the exact value.
        ELSE (finite_value(xor(out, ref & f32_sign())) - finite_value(ref & f32_magnitude_mask()))
            * pow(2, 1 - f32_subnormal_exponent() - greatest(
                ((ref & f32_magnitude_mask())::INT - (residual <= 0)::INT) >> f32_fraction_width(), 1
            ))
    END - residual * pow(2, -29)
);
