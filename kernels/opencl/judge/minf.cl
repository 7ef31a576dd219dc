doubleN exact(doubleN a, doubleN b)
{
    return b < a ? b : a;
}
