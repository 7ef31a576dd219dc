doubleN exact(doubleN a)
{
    return fabs(a);
}
