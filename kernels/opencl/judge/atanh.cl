doubleN exact(doubleN a)
{
    return atanh(a);
}
