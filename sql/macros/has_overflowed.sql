-- Whether a stored reference is an overflow in e4m3, for which both a NaN and 448 are right. Such a
-- reference has the residual 1, which is `OVERFLOWED` in pipeline/floats/rounding.py.
CREATE MACRO has_overflowed(ref, residual, dtype) AS
    format_infinity(dtype) > format_top(dtype)
    AND residual = 1 AND ref & format_magnitude_mask(dtype) >= format_top(dtype);
