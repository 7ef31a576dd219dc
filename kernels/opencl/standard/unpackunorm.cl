floatN apply(uintN a)
{
    return convert_floatN(a & 0xffffu) / 65535.0f;
}
