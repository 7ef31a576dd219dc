__device__ float apply(float a)
{
    return rintf(a);
}
