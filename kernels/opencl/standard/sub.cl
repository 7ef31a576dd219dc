floatN apply(floatN a, floatN b)
{
    return a - b;
}
