floatN apply(uintN a)
{
    return ulpmap_from_half(a);
}
