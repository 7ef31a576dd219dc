// Types and helper functions with which a search computes a kernel's reference in float64.
//
// Two fields of a kernel's `Code`, in the catalogue, say how.
//   float64       The function `exact(a, b[, c])`, on doubleN or uintN. It must agree with the
//                 kernel's `evaluate`. A longer function is a file in this folder.
//   float64_side  The macro SIDE(power, a, b), on scalars. It is `RealFunction.side` for one lane:
//                 the sign of |result| - power, or UNKNOWN. It is optional.
//
// CUDA compiles those and this folder too, as C++ with a WIDTH of 1. So they must work on scalars,
// and use only what ../../cuda/opencl.cuh provides.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

#define doubleN N(double)
#define longN N(long)
#define as_doubleN N(as_double)
#define as_longN N(as_long)
#define convert_doubleN N(convert_double)
#define convert_longN N(convert_long)

// A true comparison is 1 on scalars, and all ones on vectors. A mask is always all ones.
#if WIDTH == 1
#define MASK(comparison) (-(int)(comparison))
#define FIRST(vector) (vector)
#else
#define MASK(comparison) (comparison)
#define FIRST(vector) (vector).x
#endif

#define UNKNOWN ((double)NAN)

INLINE double two_to(int exponent)
{
    return as_double((long)(exponent + 1023) << 52);
}

// The value of an operand's bits, even on a device that flushes float32 subnormals.
doubleN widen(uintN bits)
{
#if IN_WIDTH < 32
    uintN size = bits & IN_MAGNITUDE_MASK, field = max(size >> IN_FRACTION_WIDTH, 1u);
    longN exponent = convert_longN(field + (1023u - IN_BIAS - IN_FRACTION_WIDTH));
    uintN steps = size - ((field - 1u) << IN_FRACTION_WIDTH);
    doubleN value = convert_doubleN(steps) * as_doubleN(exponent << 52);
    value = select(value, (doubleN)INFINITY, convert_longN(size == IN_INFINITY));
    value = select(value, (doubleN)NAN, convert_longN(size > IN_TOP));
    return select(value, -value, convert_longN(bits >= IN_SIGN));
#else
    doubleN tiny = convert_doubleN(as_intN(bits & F32_FRACTION_MASK)) * 0x1p-149;
    doubleN value = convert_doubleN(as_floatN(bits));
    return select(value, copysign(tiny, value), convert_longN((bits & F32_INFINITY) == 0u));
#endif
}

// a + b, with the last bit set if inexact.
doubleN sum_to_odd(doubleN a, doubleN b)
{
    doubleN total = a + b, b_taken = total - a;
    doubleN lost = (a - (total - b_taken)) + (b - b_taken);
    longN bits = as_longN(total);
    longN toward_zero = bits + ((bits ^ as_longN(lost)) >> 63);
    return fabs(lost) > 0.0 ? as_doubleN(toward_zero | 1) : total;
}

// C's fmin, with -0 below +0.
doubleN smaller(doubleN a, doubleN b)
{
    return isnan(a) || b < a || (b == a && as_longN(b) < 0) ? b : a;
}

// To the nearest float16. Adding 2^42 times a's binade leaves just 10 bits of fraction.
doubleN round_to_half(doubleN a)
{
    doubleN shift = fmax(as_doubleN(as_longN(a) & 0x7ff0000000000000), 0x1p-14) * 0x1p42;
    return copysign(fabs(a) >= 65520.0 ? (doubleN)INFINITY : (fabs(a) + shift) - shift, a);
}

uintN half_code(doubleN a)
{
    doubleN size = fabs(round_to_half(a));
    longN normal = min((as_longN(size) >> 42) - (1008 << 10), (longN)0x7c00);
    longN code = size < 0x1p-14 ? convert_longN(size * 0x1p24) : normal;
    return convert_uintN(isnan(a) ? (longN)0x7e00 : code | ((as_longN(a) >> 48) & 0x8000));
}

uintN norm_code(doubleN a, double lowest, double scale)
{
    doubleN clamped = isnan(a) ? (doubleN)0.0 : clamp(a, lowest, 1.0);
    doubleN product = convert_doubleN(convert_floatN(clamped * scale));
    return as_uintN(convert_intN(rint(product))) & 0xffffu;
}
