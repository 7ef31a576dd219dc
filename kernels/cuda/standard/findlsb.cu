__device__ unsigned apply(unsigned a)
{
    return __ffs(a) - 1;
}
