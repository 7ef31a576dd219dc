__device__ float apply(float a)
{
    return atanhf(a);
}
