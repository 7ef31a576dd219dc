-- Whether two outputs are each a zero or a subnormal, while zero is not the right answer. A zero
-- among them is then a flush.
CREATE MACRO zero_is_flush(a, b, ref, dtype) AS
    coalesce(ref, 1) & format_magnitude_mask(dtype) <> 0
    AND greatest(a & format_magnitude_mask(dtype), b & format_magnitude_mask(dtype))
        < format_smallest_normal_bits(dtype);
