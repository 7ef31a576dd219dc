floatN apply(floatN a)
{
    return cospi(a);
}
