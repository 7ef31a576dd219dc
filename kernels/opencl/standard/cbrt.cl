floatN apply(floatN a)
{
    return cbrt(a);
}
