floatN apply(floatN a)
{
    return floor(a);
}
