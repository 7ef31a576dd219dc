floatN apply(floatN a)
{
    return exp2(a);
}
