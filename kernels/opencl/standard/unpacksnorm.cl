floatN apply(uintN a)
{
    return fmax(convert_floatN(as_intN(a << 16) >> 16) / 32767.0f, -1.0f);
}
