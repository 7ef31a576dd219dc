__device__ unsigned apply(float a, float b)
{
    return to_norm(a, 0.0f, 65535.0f) | (to_norm(b, 0.0f, 65535.0f) << 16);
}
