__device__ float apply(float a)
{
    return __log2f(a);
}
