doubleN exact(doubleN a)
{
    return a * 2.0;
}
