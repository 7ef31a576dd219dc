// CUDA's own type for a narrow format: its bits, and the casts from float32.
typedef NARROW Narrow;

__device__ Narrow from_bits(unsigned bits)
{
    Narrow a;
    memcpy(&a, &bits, sizeof a); // A GPU is little-endian.
    return a;
}

__device__ unsigned to_bits(Narrow a)
{
    unsigned bits = 0;
    memcpy(&bits, &a, sizeof a);
    return bits;
}

#ifdef FP8_KIND
// The type's constructor always saturates.
__device__ Narrow cast(float a)
{
    return from_bits(__nv_cvt_float_to_fp8(a, __NV_NOSAT, FP8_KIND));
}

__device__ Narrow saturating_cast(float a)
{
    return from_bits(__nv_cvt_float_to_fp8(a, __NV_SATFINITE, FP8_KIND));
}
#else
__device__ Narrow cast(float a) { return Narrow(a); }

// The headers have no function for this instruction.
__device__ Narrow saturating_cast(float a)
{
    unsigned short code;
    asm("cvt.rn.satfinite." PTX_TYPE ".f32 %0, %1;" : "=h"(code) : "f"(a));
    return from_bits(code);
}
#endif
