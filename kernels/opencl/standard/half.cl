floatN apply(floatN a)
{
    return ulpmap_from_half(ulpmap_to_half(a));
}
