floatN apply(floatN a)
{
    intN exponent;
    return frexp(a, &exponent);
}
