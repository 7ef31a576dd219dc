floatN apply(floatN a)
{
    return sin(a);
}
