__device__ float apply(float a)
{
    return __cosf(a);
}
