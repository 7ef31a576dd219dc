uintN exact(uintN a)
{
    return highest_bit(a);
}
