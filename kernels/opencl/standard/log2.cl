floatN apply(floatN a)
{
    return log2(a);
}
