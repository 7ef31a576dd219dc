__device__ float apply(float a)
{
    return cospif(a);
}
