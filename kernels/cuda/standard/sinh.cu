__device__ float apply(float a)
{
    return sinhf(a);
}
