doubleN exact(doubleN a)
{
    return acosh(a);
}
