uintN apply(floatN a, floatN b)
{
    return ulpmap_to_norm(a, 0.0f, 65535.0f) | (ulpmap_to_norm(b, 0.0f, 65535.0f) << 16);
}
