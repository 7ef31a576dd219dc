// Defined for a >= 0 only.
floatN apply(floatN a, floatN b)
{
    return native_powr(a, b);
}
