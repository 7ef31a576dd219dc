doubleN exact(doubleN a)
{
    return round_to_half(a);
}
