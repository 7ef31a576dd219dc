__device__ float apply(float a)
{
    return asinhf(a);
}
