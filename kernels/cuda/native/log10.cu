__device__ float apply(float a)
{
    return __log10f(a);
}
