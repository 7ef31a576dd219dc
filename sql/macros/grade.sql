-- How far an output is from a target, on one scale: 0 for the same bits; a half for the other zero
-- or another NaN; then the distance; 2^32 between a NaN and a number. A wrong integer is 1.
CREATE MACRO grade(out, target, is_float) AS
    CASE
        WHEN target IS NULL THEN NULL
        WHEN out = target THEN 0::DOUBLE
        WHEN is_float THEN greatest(coalesce(ulp(out, target), 4294967296), 0.5)
        ELSE 1
    END;
