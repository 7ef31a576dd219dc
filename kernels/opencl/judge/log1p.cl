doubleN exact(doubleN a)
{
    return log1p(a);
}
