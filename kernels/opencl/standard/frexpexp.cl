intN apply(floatN a)
{
    intN exponent;
    frexp(a, &exponent);
    return exponent;
}
