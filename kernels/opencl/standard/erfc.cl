floatN apply(floatN a)
{
    return erfc(a);
}
