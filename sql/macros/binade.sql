-- floor(log2(|x|)). Zeros and subnormals give -127; infinities and NaNs give 128.
CREATE MACRO binade(bits) AS
    ((bits & f32_magnitude_mask()) >> f32_fraction_width())::INTEGER - f32_max_exponent();
