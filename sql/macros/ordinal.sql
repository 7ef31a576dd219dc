-- Signed steps from zero, so that neighbouring floats differ by 1.
CREATE MACRO ordinal(bits) AS
    if(bits < f32_sign()::UINTEGER, bits::BIGINT, f32_sign() - bits::BIGINT);
