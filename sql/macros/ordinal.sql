-- Signed steps from zero, so that neighbouring floats differ by 1.
CREATE MACRO ordinal(bits) AS
    if(bits < 2147483648::UINTEGER, bits::BIGINT, 2147483648 - bits::BIGINT);
