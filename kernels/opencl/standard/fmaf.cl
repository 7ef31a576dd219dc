floatN apply(floatN a, floatN b, floatN c)
{
    return fma(a, b, c);
}
