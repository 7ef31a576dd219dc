floatN apply(floatN a)
{
    return acos(a);
}
