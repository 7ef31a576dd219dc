__device__ float apply(float a)
{
    return acosf(a);
}
