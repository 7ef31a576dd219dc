__device__ float apply(float a)
{
    return expm1f(a);
}
