__device__ float apply(float a)
{
    return exp2f(a);
}
