floatN apply(floatN a)
{
    return native_exp10(a);
}
