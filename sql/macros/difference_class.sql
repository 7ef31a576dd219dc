-- Why two float outputs differ. `flushed` lists the canonical outputs that flushing would explain.
CREATE MACRO difference_class(a, b, flushed, dtype := 'f32') AS
    CASE
        WHEN a = b AND is_format(dtype) THEN 'same'
        WHEN (a | b) & format_magnitude_mask(dtype) = 0 THEN 'zero_sign'
        WHEN is_nan(a, dtype) AND is_nan(b, dtype) THEN 'nan_bits'
        WHEN list_contains(flushed, canonical(a, dtype)) OR list_contains(flushed, canonical(b, dtype))
            THEN 'flushed'
        WHEN is_nan(a, dtype) OR is_nan(b, dtype) THEN 'nan_vs_number'
        WHEN format_infinity(dtype)
            IN (a & format_magnitude_mask(dtype), b & format_magnitude_mask(dtype)) THEN 'infinite'
        ELSE 'value'
    END;
