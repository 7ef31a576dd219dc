__device__ float apply(float a)
{
    return fabsf(a);
}
