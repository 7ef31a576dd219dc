-- The value of a bit pattern, as a DOUBLE.
CREATE MACRO float_value(bits) AS bits::UINTEGER::BIT::FLOAT::DOUBLE;
