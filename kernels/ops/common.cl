// What the op kernels share. They compile as OpenCL C and as CUDA.
// `real` is double unless SINGLE is defined; a result is rounded once, as it is stored.

#ifdef __CUDACC__
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
#define KERNEL extern "C" __global__ void
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define BARRIER() __syncthreads()
#define ALONG(vector, axis) (int)((axis) == 0 ? vector.x : (axis) == 1 ? vector.y : vector.z)
#define ITEM(axis) ALONG(threadIdx, axis)
#define GROUP_ID(axis) ALONG(blockIdx, axis)
#define as_uint __float_as_uint
#define as_float __uint_as_float

float load_f16(const ushort *from, int i) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(from[i]));
    return value;
}

void store_f16(ushort *to, int i, float value) {
    ushort bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    to[i] = bits;
}
#else
#ifndef SINGLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define KERNEL __kernel void
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define ITEM(axis) (int)get_local_id(axis)
#define GROUP_ID(axis) (int)get_group_id(axis)
#define load_f16(from, i) vload_half(i, (const __global half *)(from))
#define store_f16(to, i, value) vstore_half_rte(value, i, (__global half *)(to))
#endif

#ifdef SINGLE
typedef float real;
#else
typedef double real;
#endif

#if DTYPE_F32
typedef float element;
#else
typedef ushort element;
#endif

// An operand's strides as three parameters, and the index of one of its elements.
#define STRIDES(name) int name##_batch, int name##_row, int name##_column
#define AT(name, z, i, j) ((z) * name##_batch + (i) * name##_row + (j) * name##_column)

float load(GLOBAL const element *from, int i) {
#if DTYPE_F32
    return from[i];
#elif DTYPE_F16
    return load_f16(from, i);
#else
    return as_float((uint)from[i] << 16);
#endif
}

// The neighbouring float that is odd, unless it is exact. Rounding that again is rounding once.
float to_odd(real value) {
    float nearest = (float)value;
    uint bits = as_uint(nearest);
    if (nearest == value || value != value || (bits & 1)) return nearest;
    return as_float(fabs((real)nearest) > fabs(value) ? bits - 1 : bits + 1);
}

void store(GLOBAL element *to, int i, real value) {
#if DTYPE_F32
    to[i] = (float)value;
#elif DTYPE_F16
    store_f16(to, i, to_odd(value));
#else
    uint bits = as_uint(to_odd(value));
    to[i] = value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

// Row p and column j of matmul's second operand. A dequantised weight is exact in a float.
#if QUANT_BITS == 0
typedef element weight;
#define WEIGHT(z, p, j) load(b, AT(b, z, p, j))
#else
#define SCALE(z, p, j) load_f16(scales, AT(scales, z, (p) / QUANT_BLOCK, j))
#if QUANT_BITS == 8
typedef signed char weight;
#define WEIGHT(z, p, j) (b[AT(b, z, p, j)] * SCALE(z, p, j))
#else
typedef uchar weight;
#define WEIGHT(z, p, j) (((b[AT(b, z, (p) / 2, j)] >> (p) % 2 * 4 & 15) - 8) * SCALE(z, p, j))
#endif
#endif
