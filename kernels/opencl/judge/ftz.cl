doubleN exact(doubleN a)
{
    return a * 0.5;
}
