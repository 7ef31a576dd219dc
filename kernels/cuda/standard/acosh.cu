__device__ float apply(float a)
{
    return acoshf(a);
}
