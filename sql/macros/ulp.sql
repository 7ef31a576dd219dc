-- Whole steps between two floats; NULL between a NaN and a number.
CREATE MACRO ulp(a, b, dtype := 'f32') AS
    CASE
        WHEN a = b AND is_format(dtype) THEN 0
        WHEN NOT is_nan(a, dtype) AND NOT is_nan(b, dtype)
            THEN abs(ordinal(a, dtype) - ordinal(b, dtype))
        WHEN is_nan(a, dtype) AND is_nan(b, dtype) THEN 0
    END;
