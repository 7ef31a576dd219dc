__device__ float apply(float a)
{
    int exponent;
    return frexpf(a, &exponent);
}
