floatN apply(floatN a)
{
    return tan(a);
}
