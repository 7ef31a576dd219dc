doubleN exact(doubleN a)
{
    return sinh(a);
}
