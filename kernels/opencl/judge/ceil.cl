doubleN exact(doubleN a)
{
    return ceil(a);
}
