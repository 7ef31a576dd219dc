__device__ float apply(float a, float b)
{
    return hypotf(a, b);
}
