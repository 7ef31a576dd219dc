floatN apply(floatN a, floatN b)
{
    return fmod(a, b);
}
