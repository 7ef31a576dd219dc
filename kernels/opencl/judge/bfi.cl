uintN exact(uintN a, uintN b)
{
    return a ^ ((a ^ (b << 8)) & 0xff00u);
}
