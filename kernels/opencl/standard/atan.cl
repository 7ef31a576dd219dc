floatN apply(floatN a)
{
    return atan(a);
}
