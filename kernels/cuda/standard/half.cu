__device__ float apply(float a)
{
    return from_half(to_half(a));
}
