floatN apply(floatN a)
{
    return native_sqrt(a);
}
