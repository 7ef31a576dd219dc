floatN apply(floatN a)
{
    return a * 2.0f;
}
