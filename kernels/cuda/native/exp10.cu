__device__ float apply(float a)
{
    return __exp10f(a);
}
