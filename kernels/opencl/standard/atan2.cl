floatN apply(floatN a, floatN b)
{
    return atan2(a, b);
}
