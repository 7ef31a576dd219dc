doubleN exact(doubleN a, doubleN b)
{
    return atan2(a, b);
}
