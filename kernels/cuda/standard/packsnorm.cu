__device__ unsigned apply(float a, float b)
{
    return to_norm(a, -1.0f, 32767.0f) | (to_norm(b, -1.0f, 32767.0f) << 16);
}
