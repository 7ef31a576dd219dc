__device__ float apply(float a)
{
    return erff(a);
}
