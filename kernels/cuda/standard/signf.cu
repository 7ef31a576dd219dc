__device__ float apply(float a)
{
    return a > 0.0f ? 1.0f : a < 0.0f ? -1.0f : 0.0f;
}
