__device__ float apply(float a)
{
    return __fdividef(1.0f, a);
}
