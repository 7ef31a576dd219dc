__device__ float apply(float a)
{
    return roundf(a);
}
