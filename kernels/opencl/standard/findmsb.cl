uintN apply(uintN a)
{
    return 31u - clz(a);
}
