floatN apply(floatN a)
{
    return exp10(a);
}
