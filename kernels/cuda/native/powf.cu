__device__ float apply(float a, float b)
{
    return __powf(a, b);
}
