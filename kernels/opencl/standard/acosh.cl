floatN apply(floatN a)
{
    return acosh(a);
}
