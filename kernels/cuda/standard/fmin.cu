__device__ float apply(float a, float b)
{
    return fminf(a, b);
}
