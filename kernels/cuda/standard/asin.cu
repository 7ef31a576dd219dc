__device__ float apply(float a)
{
    return asinf(a);
}
