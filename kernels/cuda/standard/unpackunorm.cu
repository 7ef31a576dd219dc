__device__ float apply(unsigned a)
{
    return (a & 0xffffu) / 65535.0f;
}
