__device__ float apply(float a)
{
    return __logf(a);
}
