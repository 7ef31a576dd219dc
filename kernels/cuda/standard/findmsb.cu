__device__ unsigned apply(unsigned a)
{
    return 31 - __clz(a);
}
