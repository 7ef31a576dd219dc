__device__ float apply(float a)
{
    return tanhf(a);
}
