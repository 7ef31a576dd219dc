-- `float_bits` for a DOUBLE and a format narrower than float32, as `FloatFormat.round` computes it.
-- Each list of one item gives a name to a step. A cast to BIGINT rounds to nearest, ties to even.
CREATE MACRO narrow_bits(value, dtype) AS [
    if(
        isnan(value) OR magnitude > format_top(dtype),
        format_quiet_nan(dtype),
        magnitude + if(signbit(value), format_sign(dtype), 0)
    )::UINTEGER
    FOR magnitude IN [
        -- A carry runs on into the exponent field.
        (size.clamped * pow(2, format_fraction_width(dtype) - size.exponent))::BIGINT
            + ((size.exponent - format_min_exponent(dtype)) << format_fraction_width(dtype))
        FOR size IN [
            {
                clamped: clamped,
                exponent: greatest((clamped::BIT::BIGINT >> 52) - 1023, format_min_exponent(dtype))
            }
            FOR clamped IN [least(abs(value), pow(2, format_max_exponent(dtype) + 1))]
        ]
    ]
    IF value IS NOT NULL
][1];
