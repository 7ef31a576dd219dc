__device__ float apply(float a)
{
    return exp10f(a);
}
