uintN exact(uintN a)
{
    uintN reversed = 0u;
    #pragma unroll
    for (uint bit = 0; bit < 8; bit++)
        reversed |= ((a >> bit) & 0x01010101u) << (7u - bit);
    return rotate(reversed & 0xff00ff00u, (uintN)8) | rotate(reversed & 0x00ff00ffu, (uintN)24);
}
