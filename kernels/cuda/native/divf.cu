__device__ float apply(float a, float b)
{
    return __fdividef(a, b);
}
