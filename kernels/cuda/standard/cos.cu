__device__ float apply(float a)
{
    return cosf(a);
}
