uintN apply(floatN a, floatN b)
{
    return ulpmap_to_norm(a, -1.0f, 32767.0f) | (ulpmap_to_norm(b, -1.0f, 32767.0f) << 16);
}
