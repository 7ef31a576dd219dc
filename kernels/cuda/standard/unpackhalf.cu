__device__ float apply(unsigned a)
{
    return from_half(a);
}
