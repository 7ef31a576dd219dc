-- The value of a bit pattern, as a DOUBLE. Bits that are too wide for the format fail in a cast,
-- since `error()` would count as a side effect of every call.
CREATE MACRO float_value(bits, dtype := 'f32') AS
    CASE
        WHEN dtype = 'f32' THEN bits::UINTEGER::BIT::FLOAT::DOUBLE
        WHEN bits::UINTEGER >> 1 >= format_sign(dtype)
            THEN format('expected the bits of one {}; found {}', dtype, hex_bits(bits::UINTEGER))::DOUBLE
        WHEN is_nan(bits::UINTEGER, dtype) THEN 'nan'::DOUBLE
        ELSE finite_value(bits::UINTEGER, dtype)
            * if(bits::UINTEGER & format_magnitude_mask(dtype) = format_infinity(dtype), 'inf'::DOUBLE, 1)
    END;
