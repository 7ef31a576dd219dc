floatN apply(floatN a)
{
    return native_log10(a);
}
