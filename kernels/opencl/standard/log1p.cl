floatN apply(floatN a)
{
    return log1p(a);
}
