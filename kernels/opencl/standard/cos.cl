floatN apply(floatN a)
{
    return cos(a);
}
