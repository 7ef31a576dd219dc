-- Why two float outputs differ. `flushed` lists the canonical outputs that flushing would explain.
CREATE MACRO difference_class(a, b, flushed) AS
    CASE
        WHEN a = b THEN 'same'
        WHEN (a | b) & f32_magnitude_mask() = 0 THEN 'zero_sign'
        WHEN is_nan(a) AND is_nan(b) THEN 'nan_bits'
        WHEN list_contains(flushed, canonical(a)) OR list_contains(flushed, canonical(b))
            THEN 'flushed'
        WHEN is_nan(a) OR is_nan(b) THEN 'nan_vs_number'
        WHEN f32_infinity() IN (a & f32_magnitude_mask(), b & f32_magnitude_mask()) THEN 'infinite'
        ELSE 'value'
    END;
