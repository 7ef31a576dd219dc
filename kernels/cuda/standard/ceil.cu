__device__ float apply(float a)
{
    return ceilf(a);
}
