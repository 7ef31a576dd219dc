__device__ float apply(float a, float b)
{
    return a - b;
}
