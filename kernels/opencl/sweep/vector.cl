// Judging one vector: its float64 results, and which of its lanes are ordinary.

#define UNPREPARED make_double4(0.0, 0.0, 0.0, 0.0)

#ifdef PREPARE
#define PREPARED , prepared
#else
#define PREPARED
#define PREPARE(first, last) UNPREPARED
#endif

#if ARITY == 1
#define EXACT(as, a, b, c) exact(as(a) PREPARED)
#elif ARITY == 2
#define EXACT(as, a, b, c) exact(as(a), as(b))
#else
#define EXACT(as, a, b, c) exact(as(a), as(b), as(c))
#endif

#if INTEGER
#define Exact uintN
#else
#define Exact doubleN
#endif

#define is_normal(bits) (((bits) & F32_INFINITY) != 0u)

INLINE Exact evaluate(uintN a, uintN b, uintN c, double4 prepared, bool any_subnormal)
{
#if FLOAT_OPERANDS
    doubleN x = any_subnormal ? widen(a) : convert_doubleN(as_floatN(a));
    return EXACT(, x, widen(b), widen(c));
#else
    return EXACT(, a, b, c);
#endif
}

double4 prepare_slice(uint operand)
{
    uint first = operand & -SLICE_LANES;
    return PREPARE(FIRST(widen((uintN)first)), FIRST(widen((uintN)(first + SLICE_LANES - 1))));
}

// For the audit: each lane's float64 result, and its side if that result is a power of two.
kernel void audit(global const uint *operands, uint count, global double2 *answers)
{
    size_t lane = get_global_id(0);
    uint a = operands[lane], b = operands[count + lane], c = operands[2 * count + lane];
    double value = FIRST(evaluate((uintN)a, (uintN)b, (uintN)c, prepare_slice(a), true));
    int residual;
    answers[lane] = make_double2(value, side_of(round_to_float32(value, &residual), a, b));
}

// Which lanes are ordinary, and their errors in residual units.
INLINE intN screen_vector(uintN out, Exact exact_value, uint margin, intN *error)
{
#if INTEGER
    *error = 0;
    return MASK(out == exact_value);
#else
    uintN ref = as_uintN(convert_floatN(exact_value));
    intN residual = as_intN(convert_uintN(as_longN(exact_value)) << 3) >> 3;
    uintN apart = out - ref;
    intN signed_units = as_intN((apart << 29) - as_uintN(residual));
    uintN units = signed_units < 0 ? -as_uintN(signed_units) : as_uintN(signed_units);
    uintN binade = (ref + as_uintN(residual >> 31)) & (F32_SIGN | F32_INFINITY);
    *error = as_intN(units);
    // The boundaries are at each half gap. An output that is almost exact is right on either side.
    intN clear = (((units + margin) & 0x0fffffffu) > 2u * margin) | (units <= margin);
    intN normal = (ref & F32_MAGNITUDE_MASK) - (F32_SMALLEST_NORMAL_BITS + 3u) <
                  F32_INFINITY - F32_SMALLEST_NORMAL_BITS - 6u;
    return MASK(clear & normal & (apart + 2u <= 4u) & (units < 1u << 30) &
                (out - binade <= F32_SMALLEST_NORMAL_BITS));
#endif
}

INLINE uintN checksum(uintN a, uintN out)
{
    uintN mixed = ((out ^ (out >> 16)) + a * 0x9e3779b9u) * 0x85ebca6bu;
    return mixed ^ (mixed >> 15);
}

INLINE uint sum_of(uintN vector)
{
    UlpmapLanes parts = {vector};
    uint sum = 0;
    for (int lane = 0; lane < WIDTH; lane++)
        sum += parts.each[lane];
    return sum;
}

INLINE bool every(intN flags)
{
#if WIDTH == 1
    return flags;
#else
#if WIDTH == 8
    int4 four = flags.lo & flags.hi;
#else
    int4 four = flags;
#endif
    int2 two = four.lo & four.hi;
    return two.x & two.y;
#endif
}

// Hand each flagged lane of a vector to `judge_lane`.
__attribute__((noinline)) void judge_lanes(Item *item, intN flagged, uint first_offset, uintN a,
                                           uintN b, uintN c, uintN out, doubleN exact_value)
{
    UlpmapLanes flags = {as_uintN(flagged)}, as = {a}, bs = {b}, cs = {c}, outs = {out};
    union {
        doubleN all;
        double each[WIDTH];
    } values = {exact_value};
#pragma unroll 1
    for (uint lane = 0; lane < WIDTH; lane++) {
        uint4 operands = make_uint4(as.each[lane], bs.each[lane], cs.each[lane], 0u);
        if (flags.each[lane])
            judge_lane(item, first_offset + lane, operands, outs.each[lane], values.each[lane]);
    }
}
