-- Whether a bit pattern is a NaN.
CREATE MACRO is_nan(bits) AS (bits & f32_magnitude_mask()) > f32_infinity();
