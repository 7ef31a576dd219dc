uintN exact(uintN a)
{
    return (a << 16) >> 24;
}
