-- Signed steps from zero, so that neighbouring floats differ by 1.
CREATE MACRO ordinal(bits, dtype := 'f32') AS
    if(bits < format_sign(dtype), bits::BIGINT, format_sign(dtype) - bits::BIGINT);
