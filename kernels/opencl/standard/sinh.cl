floatN apply(floatN a)
{
    return sinh(a);
}
