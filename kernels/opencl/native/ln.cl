floatN apply(floatN a)
{
    return native_log(a);
}
