floatN apply(floatN a)
{
    return native_rsqrt(a);
}
