__device__ float apply(float a, float b)
{
    return fmaxf(a, b);
}
