doubleN exact(doubleN a)
{
    return floor(a);
}
