// Not the builtin, which is capped below 1.
floatN apply(floatN a)
{
    return a - floor(a);
}
