-- The value of a bit pattern that is not a NaN, where an infinity counts as 2^128. It is built
-- from the fields, so that a host that flushes subnormals cannot change it.
CREATE MACRO finite_value(bits) AS
    if(bits < 2147483648::UINTEGER, 1, -1)
    * ((bits & 8388607) + if(bits & 2139095040 = 0, 0, 8388608))
    * pow(2, greatest((bits >> 23) & 255, 1)::INTEGER - 150);
