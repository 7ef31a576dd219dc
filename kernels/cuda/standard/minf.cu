__device__ float apply(float a, float b)
{
    return b < a ? b : a;
}
