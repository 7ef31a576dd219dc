__device__ float apply(float a)
{
    return sqrtf(a);
}
