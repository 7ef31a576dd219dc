uintN apply(uintN a, uintN b)
{
    return (a & 0xffff00ffu) | ((b & 0xffu) << 8);
}
