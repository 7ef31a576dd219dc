floatN apply(floatN a)
{
    return log10(a);
}
