__device__ float apply(float a)
{
    return floorf(a);
}
