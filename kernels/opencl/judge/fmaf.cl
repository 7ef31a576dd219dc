doubleN exact(doubleN a, doubleN b, doubleN c)
{
    return sum_to_odd(a * b, c);
}
