// Not the builtin, which keeps the sign of a zero.
floatN apply(floatN a)
{
    return a > 0.0f ? (floatN)1.0f : a < 0.0f ? (floatN)-1.0f : (floatN)0.0f;
}
