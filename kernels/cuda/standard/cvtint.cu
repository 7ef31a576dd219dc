// Not a cast, which is undefined out of range.
__device__ unsigned apply(float a)
{
    return __float2int_rz(a);
}
