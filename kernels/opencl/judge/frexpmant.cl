doubleN exact(doubleN a)
{
    longN mantissa = (as_longN(a) & ~0x7ff0000000000000) | ((long)1022 << 52);
    return a == 0.0 ? a : as_doubleN(mantissa);
}
