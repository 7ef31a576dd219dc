__device__ unsigned apply(unsigned a)
{
    return (a >> 8) & 0xffu;
}
