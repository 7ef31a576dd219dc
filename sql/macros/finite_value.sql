-- The value of a bit pattern that is not a NaN, where float32's infinity counts as 2^128. It is built
-- from the fields, so that a host that flushes subnormals cannot change it.
CREATE MACRO finite_value(bits, dtype := 'f32') AS
    if(bits < format_sign(dtype), 1::DOUBLE, -1::DOUBLE)
    * (
        (bits & format_fraction_mask(dtype))
        + if(bits & format_exponent_mask(dtype) = 0, 0, format_smallest_normal_bits(dtype))
    )
    * pow(
        2,
        greatest((bits & format_exponent_mask(dtype)) >> format_fraction_width(dtype), 1)::INTEGER
        + (format_subnormal_exponent(dtype) - 1)
    );
