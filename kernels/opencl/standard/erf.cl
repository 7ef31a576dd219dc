floatN apply(floatN a)
{
    return erf(a);
}
