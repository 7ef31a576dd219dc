uintN exact(doubleN a)
{
    longN exponent = ((as_longN(a) >> 52) & 0x7ff) - 1022;
    return as_uintN(convert_intN(a == 0.0 ? (longN)0 : exponent));
}
