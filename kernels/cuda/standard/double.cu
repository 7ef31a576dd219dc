__device__ float apply(float a)
{
    return a * 2.0f;
}
