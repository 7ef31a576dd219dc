-- One pattern for values that are 0 apart: +0 for both zeros, one NaN for all NaNs.
CREATE MACRO canonical(bits, dtype := 'f32') AS
    CASE
        WHEN is_nan(bits, dtype) THEN format_quiet_nan(dtype)
        WHEN bits & format_magnitude_mask(dtype) = 0 THEN 0
        ELSE bits
    END::UINTEGER;
