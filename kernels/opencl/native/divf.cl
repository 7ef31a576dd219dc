floatN apply(floatN a, floatN b)
{
    return native_divide(a, b);
}
