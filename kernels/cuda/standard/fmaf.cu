__device__ float apply(float a, float b, float c)
{
    return fmaf(a, b, c);
}
