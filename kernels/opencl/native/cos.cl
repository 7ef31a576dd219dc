floatN apply(floatN a)
{
    return native_cos(a);
}
