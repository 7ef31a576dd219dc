floatN apply(floatN a)
{
    return native_log2(a);
}
