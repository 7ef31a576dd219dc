__device__ float apply(float a)
{
    return coshf(a);
}
