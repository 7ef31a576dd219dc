doubleN exact(uintN a)
{
    return convert_doubleN(max(as_intN(a << 16) >> 16, -32767)) / 32767.0;
}
