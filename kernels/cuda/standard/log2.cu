__device__ float apply(float a)
{
    return log2f(a);
}
