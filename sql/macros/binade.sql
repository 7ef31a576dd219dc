-- floor(log2(|x|)). Zeros and subnormals give -127; infinities and NaNs give 128.
CREATE MACRO binade(bits) AS ((bits >> 23) & 255)::INTEGER - 127;
