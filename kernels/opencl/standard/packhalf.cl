uintN apply(floatN a, floatN b)
{
    return ulpmap_to_half(a) | (ulpmap_to_half(b) << 16);
}
