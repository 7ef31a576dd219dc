-- |output - exact value| in gaps around the exact value; NULL between a NaN and a number.
-- The residual is |exact| - |reference| in 2^-29 gaps.
CREATE MACRO ulp_error(out, ref, residual) AS abs(
    CASE
        WHEN out = ref THEN 0::DOUBLE
        -- The common case, with no scaling: both lie inside one finite binade.
        WHEN xor(out, ref) < 8388608 AND ref & 8388607 <> 0 AND ref & 2139095040 <> 2139095040
            THEN out::DOUBLE - ref::DOUBLE
        WHEN is_nan(out) OR is_nan(ref) THEN if(is_nan(out) AND is_nan(ref), 0::DOUBLE, NULL)
        -- The gap is that of the float just below the exact value.
        ELSE (finite_value(xor(out, ref & 2147483648)) - finite_value(ref & 2147483647))
            * pow(2, 150 - greatest(((ref & 2147483647)::INT - (residual <= 0)::INT) >> 23, 1))
    END - residual * pow(2, -29)
);
