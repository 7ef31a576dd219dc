-- floor(log2(|x|)). In float32, zeros and subnormals give -127, and infinities and NaNs give 128.
CREATE MACRO binade(bits, dtype := 'f32') AS
    ((bits & format_magnitude_mask(dtype)) >> format_fraction_width(dtype))::INTEGER
    - format_bias(dtype);
