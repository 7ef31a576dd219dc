doubleN exact(doubleN a)
{
    longN mantissa = (as_longN(a) & ~(0x7ffL << 52)) | (1022L << 52);
    return a == 0.0 ? a : as_doubleN(mantissa);
}
