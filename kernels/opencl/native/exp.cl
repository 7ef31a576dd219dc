floatN apply(floatN a)
{
    return native_exp(a);
}
