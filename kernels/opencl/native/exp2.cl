floatN apply(floatN a)
{
    return native_exp2(a);
}
