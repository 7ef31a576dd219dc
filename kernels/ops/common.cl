// What the op kernels share. They compile as OpenCL C and as CUDA.
// They compute in `real`, and round a result once, as it is stored. `real` is float if SINGLE is
// defined. Otherwise it is double or, on a device that has none, the type in emulated.cl.
// Define EMULATED to choose that type on any OpenCL device.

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
#define GROUPS(axis) ALONG(gridDim, axis)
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
#if !defined(SINGLE) && !defined(EMULATED)
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#elif !OP_ROPE && !OP_ATTENTION  // The emulated exponential is not accurate enough for these.
#define EMULATED
#endif
#endif
#define KERNEL __kernel void
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define ITEM(axis) (int)get_local_id(axis)
#define GROUP_ID(axis) (int)get_group_id(axis)
#define GROUPS(axis) (int)get_num_groups(axis)
#define load_f16(from, i) vload_half(i, (const __global half *)(from))
#define store_f16(to, i, value) vstore_half_rte(value, i, (__global half *)(to))
#endif

// The shipped grids have one axis, since CUDA's second and third end at 65,535 groups.
#define GROUP_NUMBER (GROUP_ID(1) * GROUPS(0) + GROUP_ID(0))
#define CDIV(a, b) (((a) + (b) - 1) / (b))

#if DTYPE_F32
typedef float element;
#else
typedef ushort element;
#endif

// An operand's strides as three parameters, and the index of one of its elements.
#define STRIDES(name) int name##_batch, int name##_row, int name##_column
#define AT(name, z, i, j) ((z) * name##_batch + (i) * name##_row + (j) * name##_column)

// The same for an operand with four axes.
#define STRIDES_4(name) int name##_outer, STRIDES(name)
#define AT_4(name, y, z, i, j) ((y) * name##_outer + AT(name, z, i, j))

float load(GLOBAL const element *from, int i) {
#if DTYPE_F32
    return from[i];
#elif DTYPE_F16
    return load_f16(from, i);
#else
    return as_float((uint)from[i] << 16);
#endif
}

// A macro, since it needs only `to_nearest` and `to_odd` of whichever type `real` is.
#if DTYPE_F32
#define store(to, i, value) (to[i] = to_nearest(value))
#elif DTYPE_F16
#define store(to, i, value) store_f16(to, i, to_odd(value))
#else
#define store(to, i, value) (to[i] = bf16_bits(to_odd(value)))
#endif

ushort bf16_bits(float value) {
    uint bits = as_uint(value);
    return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

#ifndef EMULATED
// A float is over twice as precise as f16 and bf16, so add's one sum rounds as if once.
#if defined(SINGLE) || OP_ADD
typedef float real;
#else
typedef double real;
#endif

#define widened(x) ((real)(x))
#define to_nearest(x) ((float)(x))
#define is_negative(x) ((x) < 0)
#define negated(x) (-(x))
#define plus(a, b) ((a) + (b))
#define times(a, b) ((a) * (b))
#define over(a, b) ((a) / (b))
#define root(x) sqrt(x)
#define exponential(x) exp(x)
#define logarithm(x) log(x)
#define complementary_error(x) erfc(x)

// The neighbouring float that is odd, unless it is exact. Rounding that again is rounding once.
float to_odd(real value) {
    float nearest = (float)value;
    uint bits = as_uint(nearest);
    if (nearest == value || value != value || (bits & 1)) return nearest;
    return as_float(fabs((real)nearest) > fabs(value) ? bits - 1 : bits + 1);
}
#endif

#define minus(a, b) plus(a, negated(b))
// Two floats give a constant of 48 bits. Without float64, no literal has so many.
#define sum_of(high, low) plus(widened(high), widened(low))
// A count of up to 2^26, which a float alone may not hold.
#define counted(n) sum_of((float)((n) & ~0xfff), (float)((n) & 0xfff))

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
