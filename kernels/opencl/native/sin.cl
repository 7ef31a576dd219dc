floatN apply(floatN a)
{
    return native_sin(a);
}
