doubleN exact(doubleN a)
{
    return asinh(a);
}
