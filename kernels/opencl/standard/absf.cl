floatN apply(floatN a)
{
    return fabs(a);
}
