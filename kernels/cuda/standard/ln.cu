__device__ float apply(float a)
{
    return logf(a);
}
