doubleN exact(doubleN a)
{
    return sqrt(a);
}
