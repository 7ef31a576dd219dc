-- Why two float outputs differ. `flushed` lists the canonical outputs that flushing would explain.
CREATE MACRO difference_class(a, b, flushed) AS
    CASE
        WHEN a = b THEN 'same'
        WHEN (a | b) & 2147483647 = 0 THEN 'zero_sign'
        WHEN is_nan(a) AND is_nan(b) THEN 'nan_bits'
        WHEN list_contains(flushed, canonical(a)) OR list_contains(flushed, canonical(b))
            THEN 'flushed'
        WHEN is_nan(a) OR is_nan(b) THEN 'nan_vs_number'
        WHEN 2139095040 IN (a & 2147483647, b & 2147483647) THEN 'infinite'
        ELSE 'value'
    END;
