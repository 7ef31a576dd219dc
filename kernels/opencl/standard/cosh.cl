floatN apply(floatN a)
{
    return cosh(a);
}
