-- `float_bits` for float32.
CREATE MACRO float32_bits(value) AS
    CASE
        WHEN typeof(value) = 'FLOAT' THEN value::FLOAT
        WHEN typeof(value) <> 'DOUBLE' THEN value::VARCHAR::FLOAT
        WHEN isnan(value::DOUBLE) OR abs(value::DOUBLE) <= float_value(f32_infinity() - 1)
            THEN value::DOUBLE::FLOAT
        -- DuckDB refuses to cast a DOUBLE that is beyond the largest float.
        ELSE (sign(value::DOUBLE) * float_value(f32_infinity() - (
            abs(value::DOUBLE) < (float_value(f32_infinity() - 1) + finite_value(f32_infinity())) / 2
        )::INTEGER))::FLOAT
    END::BIT::UINTEGER;
