uintN exact(doubleN a, doubleN b)
{
    return norm_code(a, 0.0, 65535.0) + norm_code(b, 0.0, 65535.0) * 65536u;
}
