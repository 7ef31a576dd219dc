__device__ float apply(float a)
{
    return truncf(a);
}
