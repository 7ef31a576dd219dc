// What the judge's shared files need from OpenCL C, and so from CUDA. primitives.wgsl is its twin.

#define BUFFERS ARGUMENTS, local uint *totals
#define buffers specs, table, limits, outputs, slice_picks, results, deferred, totals

#define UNROLLED _Pragma("unroll 4")
#define ROLLED _Pragma("unroll 1")
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE)

// A structure of zeros.
#ifdef __CUDACC__
#define ZERO(Type) Type()
#else
#define ZERO(Type) (Type){0}
// Rusticl 22 keeps a structure in memory if it has padding, which makes the judge twice as slow.
#undef bool
#define bool uint
#endif

// PoCL never inlines a builtin, and a call spills every vector register. So these are operators.
#undef select
#undef min
#undef max
#define select(if_false, if_true, condition) ((condition) ? (if_true) : (if_false))
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))

// The function under test.
#if IS_FUSED
#define output_for(operand) as_uint(apply(AS_OPERAND(operand)))
#else
#define output_for(operand) 0u
#endif

// Vectors.

#define splat(value) ((uintN)(value))
#define splat_int(value) ((intN)(value))

#if WIDTH == 1
typedef bool maskN;
#define splat_mask(condition) (condition)
#define lane_of(vector, lane) (vector)
#define POSITIONS 0u
#define preceding(before, vector) (before)
#define high_product mul_hi
#define leading_zeros clz
#else
typedef intN maskN;
#define splat_mask(condition) ((intN)(-(int)(condition)))
#define lane_of(vector, lane) (vector)[lane]
#define POSITIONS (uint8)(0, 1, 2, 3, 4, 5, 6, 7)
// The lane before each lane of a vector, given the vector before it.
#define preceding(before, vector) __builtin_shufflevector(before, vector, 7, 8, 9, 10, 11, 12, 13, 14)

INLINE uintN high_product(uintN a, uintN b)
{
    ulong4 even = (as_ulong4(a) & 0xffffffffUL) * (as_ulong4(b) & 0xffffffffUL);
    ulong4 odd = (as_ulong4(a) >> 32) * (as_ulong4(b) >> 32);
    return as_uintN(even >> 32 | (odd & 0xffffffff00000000UL));
}

// For 0 < a < 2^31. Clearing the bit below the leading one keeps the conversion from rounding up to
// a power of two, in any rounding mode.
INLINE uintN leading_zeros(uintN a)
{
    return 158u - (as_uintN(__builtin_convertvector(as_intN(a & ~(a >> 1)), floatN)) >> 23);
}
#endif

INLINE uint highest_bit(uint bits)
{
#if WIDTH == 1
    return 31u - clz(bits);
#else
    return 31u - __builtin_clz(bits);
#endif
}

// Memory.

#define load_table(at) (*(global const uintN *)(table + (at)))
#define load_output(at) outputs[at]
#define load_outputs(at) (*(global const uintN *)(outputs + (at)))

typedef struct {
    intN x, y, z, w;
} Limbs;

// Four consecutive vectors. A GPU loads them with one instruction.
INLINE Limbs load_four(global const uint *words)
{
#if WIDTH == 1
    int4 four = *(global const int4 *)words;
    Limbs limbs = {four.x, four.y, four.z, four.w};
    return limbs;
#else
    return *(global const Limbs *)words;
#endif
}

#define load_limbs(at) load_four(table + (at))
#define load_four_outputs(at) load_four(outputs + (at))

// `totals` belongs to the work-group, and `results` to the whole launch.
#if GROUP == 1
#define add_total(index, amount) (totals[index] += (amount), totals[index] - (amount))
#define raise_total(index, value) (totals[index] = max(totals[index], (value)))
#else
#define add_total(index, amount) atomic_add(totals + (index), (amount))
#define raise_total(index, value) atomic_max(totals + (index), (value))
#endif
#define get_total(index) totals[index]
#define set_total(index, value) (totals[index] = (value))
#define add_result(index, amount) atomic_add(results + (index), (amount))
#define raise_result(index, value) atomic_max(results + (index), (value))
#define set_result(index, value) (results[index] = (value))

// Signed 64-bit numbers.

typedef long Wide;

INLINE Wide wide(uint high, uint low) { return (Wide)((ulong)high << 32 | low); }
INLINE Wide wide_of_int(int value) { return value; }
INLINE uint wide_high(Wide a) { return (uint)(a >> 32); }
INLINE uint wide_low(Wide a) { return (uint)a; }
INLINE Wide wide_add(Wide a, Wide b) { return a + b; }
INLINE Wide wide_sub(Wide a, Wide b) { return a - b; }
INLINE bool wide_less(Wide a, Wide b) { return a < b; }

// a 2^count, for a count under 64, and floor(a / 2^count) for any count.
INLINE Wide wide_left(Wide a, uint count) { return (Wide)((ulong)a << count); }
INLINE Wide wide_right(Wide a, uint count) { return a >> min(count, 63u); }

// a fraction / 2^31, with an error under 1.
INLINE Wide wide_times(Wide a, int fraction)
{
    return (a >> 32) * fraction * 2 + ((Wide)(uint)a * fraction >> 31);
}
