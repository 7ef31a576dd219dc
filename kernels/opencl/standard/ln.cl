floatN apply(floatN a)
{
    return log(a);
}
