floatN apply(floatN a)
{
    return asin(a);
}
