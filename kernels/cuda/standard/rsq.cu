__device__ float apply(float a)
{
    return rsqrtf(a);
}
