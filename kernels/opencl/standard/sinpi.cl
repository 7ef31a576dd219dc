floatN apply(floatN a)
{
    return sinpi(a);
}
