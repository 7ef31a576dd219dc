__device__ float apply(float a)
{
    return sinf(a);
}
