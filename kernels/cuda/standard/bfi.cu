__device__ unsigned apply(unsigned a, unsigned b)
{
    return (a & 0xffff00ffu) | ((b & 0xffu) << 8);
}
