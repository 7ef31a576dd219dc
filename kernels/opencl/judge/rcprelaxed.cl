doubleN exact(doubleN a)
{
    return 1.0 / a;
}
