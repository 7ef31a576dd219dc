__device__ float apply(float a)
{
    return a * 0.5f;
}
