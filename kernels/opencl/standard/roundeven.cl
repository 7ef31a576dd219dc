floatN apply(floatN a)
{
    return rint(a);
}
