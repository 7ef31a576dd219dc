-- One pattern for values that are 0 apart: +0 for both zeros, one NaN for all NaNs.
CREATE MACRO canonical(bits) AS
    CASE
        WHEN is_nan(bits) THEN 2143289344
        WHEN bits & 2147483647 = 0 THEN 0
        ELSE bits
    END::UINTEGER;
