floatN apply(floatN a)
{
    return trunc(a);
}
