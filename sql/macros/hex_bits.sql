-- A bit pattern as ulpmap prints it.
CREATE MACRO hex_bits(bits) AS printf('0x%08x', bits);
