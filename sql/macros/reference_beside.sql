-- The reference to hold an output to. Where an overflow has two right results, it is the one of the
-- same kind as the output.
CREATE MACRO reference_beside(out, ref, residual, dtype) AS
    if(
        has_overflowed(ref, residual, dtype),
        (ref & format_sign(dtype)) + format_top(dtype) + is_nan(out, dtype)::UINTEGER,
        ref
    );
