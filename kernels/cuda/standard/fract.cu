__device__ float apply(float a)
{
    return a - floorf(a);
}
