__device__ float apply(float a, float b)
{
    return powf(a, b);
}
