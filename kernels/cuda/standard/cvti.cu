// Not casts: they are undefined out of range, so the compiler may make truncf of the pair.
__device__ float apply(float a)
{
    return __int2float_rn(__float2int_rz(a));
}
