// What the functions under test and their entry points share.

// float16 as cuda_fp16.h converts it. NVRTC comes without that header.
__device__ unsigned to_half(float a)
{
    unsigned short code;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(code) : "f"(a));
    return code;
}

__device__ float from_half(unsigned code)
{
    float a;
    asm("cvt.f32.f16 %0, %1;" : "=f"(a) : "h"((unsigned short)code));
    return a;
}

// The 16-bit code of a normalised integer.
__device__ unsigned to_norm(float a, float lowest, float scale)
{
    return __float2int_rn(fminf(fmaxf(a, lowest), 1.0f) * scale) & 0xffffu;
}
