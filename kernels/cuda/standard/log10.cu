__device__ float apply(float a)
{
    return log10f(a);
}
