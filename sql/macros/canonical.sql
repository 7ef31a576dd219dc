-- One pattern for values that are 0 apart: +0 for both zeros, one NaN for all NaNs.
CREATE MACRO canonical(bits) AS
    CASE
        WHEN is_nan(bits) THEN f32_quiet_nan()
        WHEN bits & f32_magnitude_mask() = 0 THEN 0
        ELSE bits
    END::UINTEGER;
