floatN apply(floatN a)
{
    return exp(a);
}
