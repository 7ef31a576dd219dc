-- The bits of the float that is nearest to a number. It is the inverse of `float_value`.
-- A decimal is read as text, since DuckDB's own cast of a DECIMAL does not round correctly.
CREATE MACRO float_bits(value) AS float32_bits(value), (value, dtype) AS
    CASE
        WHEN dtype = 'f32' THEN float32_bits(value)
        WHEN typeof(value) IN ('FLOAT', 'DOUBLE') THEN narrow_bits(value::DOUBLE, dtype)
        ELSE narrow_bits(value::VARCHAR::DOUBLE, dtype)
    END;
