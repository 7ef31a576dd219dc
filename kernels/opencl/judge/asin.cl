doubleN exact(doubleN a)
{
    return asin(a);
}
