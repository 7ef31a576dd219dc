floatN apply(floatN a)
{
    return native_recip(a);
}
