__device__ float apply(float a)
{
    return __expf(a);
}
