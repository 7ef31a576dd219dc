doubleN exact(doubleN a, doubleN b)
{
    return smaller(a, b);
}
