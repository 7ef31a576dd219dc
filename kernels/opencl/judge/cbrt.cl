doubleN exact(doubleN a)
{
    return cbrt(a);
}
