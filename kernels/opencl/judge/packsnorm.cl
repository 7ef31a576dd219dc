uintN exact(doubleN a, doubleN b)
{
    return norm_code(a, -1.0, 32767.0) + norm_code(b, -1.0, 32767.0) * 65536u;
}
