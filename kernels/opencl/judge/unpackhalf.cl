doubleN exact(uintN a)
{
    longN code = convert_longN(a & 0x7fffu);
    doubleN size = code < 0x400     ? convert_doubleN(as_intN(a & 0x3ffu)) * 0x1p-24
                   : code < 0x7c00 ? as_doubleN((code + (1008 << 10)) << 42)
                                   : as_doubleN((code | (0x7ff << 10)) << 42);
    return as_doubleN(as_longN(size) | (convert_longN(a & 0x8000u) << 48));
}
