floatN apply(floatN a)
{
    return ceil(a);
}
