-- Whole steps between two floats; NULL between a NaN and a number.
CREATE MACRO ulp(a, b) AS
    CASE
        WHEN a = b THEN 0
        WHEN NOT is_nan(a) AND NOT is_nan(b) THEN abs(ordinal(a) - ordinal(b))
        WHEN is_nan(a) AND is_nan(b) THEN 0
    END;
