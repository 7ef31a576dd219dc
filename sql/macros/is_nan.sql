-- Whether a bit pattern is a NaN.
CREATE MACRO is_nan(bits, dtype := 'f32') AS (bits & format_magnitude_mask(dtype)) > format_top(dtype);
