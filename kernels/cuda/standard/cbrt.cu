__device__ float apply(float a)
{
    return cbrtf(a);
}
