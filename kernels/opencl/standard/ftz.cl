floatN apply(floatN a)
{
    return a * 0.5f;
}
