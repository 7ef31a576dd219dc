__device__ float apply(unsigned a)
{
    return fmaxf((short)a / 32767.0f, -1.0f);
}
