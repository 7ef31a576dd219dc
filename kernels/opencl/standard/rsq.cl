floatN apply(floatN a)
{
    return rsqrt(a);
}
