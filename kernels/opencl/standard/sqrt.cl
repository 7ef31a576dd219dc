floatN apply(floatN a)
{
    return sqrt(a);
}
