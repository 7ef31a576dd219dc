floatN apply(floatN a, floatN b)
{
    return b > a ? b : a;
}
