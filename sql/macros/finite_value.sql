-- The value of a bit pattern that is not a NaN, where an infinity counts as 2^128. It is built
-- from the fields, so that a host that flushes subnormals cannot change it.
CREATE MACRO finite_value(bits) AS
    if(bits < f32_sign()::UINTEGER, 1, -1)
    * ((bits & f32_fraction_mask()) + if(bits & f32_infinity() = 0, 0, f32_smallest_normal_bits()))
    * pow(2, greatest((bits & f32_infinity()) >> f32_fraction_width(), 1)::INTEGER
        + (f32_subnormal_exponent() - 1));
