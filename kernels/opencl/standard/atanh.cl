floatN apply(floatN a)
{
    return atanh(a);
}
