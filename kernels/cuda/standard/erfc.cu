__device__ float apply(float a)
{
    return erfcf(a);
}
