floatN apply(floatN a, floatN b)
{
    return fmax(a, b);
}
