__device__ unsigned apply(float a, float b)
{
    return to_half(a) | (to_half(b) << 16);
}
