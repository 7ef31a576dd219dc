__device__ float apply(float a, float b)
{
    return atan2f(a, b);
}
