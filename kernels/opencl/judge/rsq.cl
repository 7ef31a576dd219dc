doubleN exact(doubleN a)
{
    return 1.0 / sqrt(a);
}
