uintN exact(doubleN a, doubleN b)
{
    return half_code(a) + half_code(b) * 65536u;
}
