doubleN exact(doubleN a)
{
    return rint(a);
}
