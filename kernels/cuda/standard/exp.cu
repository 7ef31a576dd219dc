__device__ float apply(float a)
{
    return expf(a);
}
