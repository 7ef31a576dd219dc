floatN apply(floatN a)
{
    return tanpi(a);
}
