uintN apply(uintN a)
{
    return popcount(a);
}
