__device__ unsigned apply(float a)
{
    int exponent;
    frexpf(a, &exponent);
    return exponent;
}
