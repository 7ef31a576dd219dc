floatN apply(floatN a)
{
    return 1.0f / a;
}
