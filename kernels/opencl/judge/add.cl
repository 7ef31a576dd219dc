doubleN exact(doubleN a, doubleN b)
{
    return sum_to_odd(a, b);
}
