doubleN exact(doubleN a)
{
    return trunc(a);
}
