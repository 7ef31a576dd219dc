doubleN exact(doubleN a)
{
    return sum_to_odd(a, -floor(a));
}
