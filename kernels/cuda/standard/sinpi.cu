__device__ float apply(float a)
{
    return sinpif(a);
}
