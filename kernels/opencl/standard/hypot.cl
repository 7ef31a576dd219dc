floatN apply(floatN a, floatN b)
{
    return hypot(a, b);
}
