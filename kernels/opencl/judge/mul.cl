doubleN exact(doubleN a, doubleN b)
{
    return a * b;
}
