doubleN exact(doubleN a)
{
    return atan(a);
}
