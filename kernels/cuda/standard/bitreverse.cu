__device__ unsigned apply(unsigned a)
{
    return __brev(a);
}
