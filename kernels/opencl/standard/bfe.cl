uintN apply(uintN a)
{
    return (a >> 8) & 0xffu;
}
