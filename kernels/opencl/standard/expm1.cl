floatN apply(floatN a)
{
    return expm1(a);
}
