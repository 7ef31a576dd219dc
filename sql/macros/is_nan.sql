-- Whether a bit pattern is a NaN.
CREATE MACRO is_nan(bits) AS (bits & 2147483647) > 2139095040;
