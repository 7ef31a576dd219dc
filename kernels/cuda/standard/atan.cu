__device__ float apply(float a)
{
    return atanf(a);
}
