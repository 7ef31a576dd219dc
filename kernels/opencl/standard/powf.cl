floatN apply(floatN a, floatN b)
{
    return pow(a, b);
}
