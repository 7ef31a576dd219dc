floatN apply(floatN a, floatN b)
{
    return fmin(a, b);
}
