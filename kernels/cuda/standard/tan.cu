__device__ float apply(float a)
{
    return tanf(a);
}
