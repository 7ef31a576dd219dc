-- How far an output is from a target, as one number. It is 0 for the same bits, 0.5 for the other
-- zero or another NaN, 2^32 between a NaN and a number, and otherwise the distance in ulp.
-- For an integer kernel, any wrong output gives 1.
CREATE MACRO grade(out, target, is_float, dtype := 'f32') AS
    CASE
        WHEN target IS NULL THEN NULL
        WHEN out = target AND is_format(dtype) THEN 0::DOUBLE
        WHEN is_float THEN greatest(coalesce(ulp(out, target, dtype), 4294967296), 0.5)
        ELSE 1
    END;
