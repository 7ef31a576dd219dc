floatN apply(floatN a)
{
    return asinh(a);
}
