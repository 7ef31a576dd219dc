doubleN exact(doubleN a)
{
    return acos(a);
}
