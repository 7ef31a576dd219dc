__device__ float apply(float a)
{
    return 1.0f / a;
}
