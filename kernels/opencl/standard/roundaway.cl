floatN apply(floatN a)
{
    return round(a);
}
