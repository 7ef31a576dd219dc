floatN apply(floatN a)
{
    return native_tan(a);
}
