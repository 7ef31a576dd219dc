floatN apply(floatN a)
{
    return tanh(a);
}
