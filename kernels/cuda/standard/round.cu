// CUDA's roundf is the catalogue's roundaway.
__device__ float apply(float a)
{
    return rintf(a);
}
