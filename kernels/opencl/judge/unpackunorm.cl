doubleN exact(uintN a)
{
    return convert_doubleN(as_intN(a & 0xffffu)) / 65535.0;
}
