__device__ float apply(float a)
{
    return log1pf(a);
}
