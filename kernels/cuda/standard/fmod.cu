__device__ float apply(float a, float b)
{
    return fmodf(a, b);
}
