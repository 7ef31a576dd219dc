__device__ unsigned apply(unsigned a)
{
    return __popc(a);
}
