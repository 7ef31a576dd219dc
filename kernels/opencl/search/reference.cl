// The references of a search, or of a narrow format. No table holds them, so they are computed in
// float64, and written as a list for the judge. A lane whose float64 is too near a boundary is left
// undecided. The constants that begin with IN_ and OUT_ describe the two formats.

#ifndef SIDE
#define SIDE(power, a, b) UNKNOWN
#endif

#if ARITY == 1
#define EXACT(as, a, b, c) exact(as(a))
#elif ENDS_WITH_INTEGER
#define EXACT(as, a, b, c) exact(as(a), convert_doubleN(as_intN(b)))
#elif ARITY == 2
#define EXACT(as, a, b, c) exact(as(a), as(b))
#else
#define EXACT(as, a, b, c) exact(as(a), as(b), as(c))
#endif

#if FLOAT_OPERANDS
#define EVALUATE(a, b, c) EXACT(widen, a, b, c)
#else
#define EVALUATE(a, b, c) EXACT(, a, b, c)
#endif

#define IS_SUBNORMAL(bits) (((bits) & IN_MAGNITUDE_MASK) - 1u < IN_FRACTION_MASK)
#define MIN_EXPONENT (1 - (int)OUT_BIAS)

// Round as floats/rounding.py does, with no float32 arithmetic, which the device might flush.
INLINE uint round_to_output(double value, int *residual)
{
    *residual = 0;
    ulong magnitude = as_ulong(value) & 0x7fffffffffffffffUL;
    if (magnitude > 0x7ff0000000000000UL)
        return OUT_QUIET_NAN;
    magnitude = magnitude < as_ulong(OUT_OVERFLOW) ? magnitude : as_ulong(OUT_OVERFLOW);
    int exponent = (int)(magnitude >> 52) - 1023;
    exponent = exponent > MIN_EXPONENT ? exponent : MIN_EXPONENT;
    double gaps = as_double(magnitude) * two_to((int)OUT_FRACTION_WIDTH - exponent);
    double whole = (gaps + 0x1p52) - 0x1p52;
    uint size = ((exponent - MIN_EXPONENT) << OUT_FRACTION_WIDTH) + (uint)whole;
    *residual = (int)((gaps - whole) * GAP);
    if (!*residual && size && !(size & OUT_FRACTION_MASK))
        *residual = (gaps > whole) - (gaps < whole);
    return as_long(value) < 0 ? size | OUT_SIGN : size;
}

// Only a kernel whose operands have the format of its outputs has a SIDE.
double side_of(uint ref, uint a, uint b)
{
    double power = FIRST(widen((uintN)(ref & OUT_MAGNITUDE_MASK)));
    return SIDE(power, FIRST(widen((uintN)a)), FIRST(widen((uintN)b)));
}

// One lane's reference and residual. `margin` bounds the error of `value`, in residual units.
INLINE uint decide(double value, uint a, uint b, uint out, uint margin, uint *residual_bits)
{
    int residual;
    uint ref = round_to_output(value, &residual), size = residual < 0 ? -residual : residual;
    bool is_power = !(ref & OUT_FRACTION_MASK) &&
                    (ref & OUT_MAGNITUDE_MASK) - 1u < OUT_TOP - 1u;
    *residual_bits = residual;
    if (margin && size >= GAP / 2 - margin)
        *residual_bits = UNDECIDED;
    // Which side of a power of two the result is on matters only to an output that is wrong.
    if (margin && is_power && size <= margin && out != ref) {
        double side = side_of(ref, a, b);
        *residual_bits = isnan(side) ? UNDECIDED : max(residual * (int)side, 1) * (int)side;
    }
    return ref;
}

// The second dimension counts blocks. SEARCH_WORDS in ../../judge/screen.cl gives the layout.
kernel void ulpmap_reference(ARGUMENTS)
{
    uint row = get_global_id(1);
    const Block block = *(global const Block *)(specs + row * SPEC_WORDS);
    const uint margin = specs[row * SPEC_WORDS + SPEC_MARGIN];
    global uint *list = table + (size_t)row * 3 * BLOCK_LANES;
    UlpmapBlocks blocks;
    for (int lane = 0; lane < WIDTH; lane++)
        ulpmap_set_block(&blocks, lane, (global const Block *)(specs + row * SPEC_WORDS));

    uint offset = (get_group_id(0) * GROUP * TURNS + get_local_id(0)) * WIDTH;
    for (uint turn = 0; turn < TURNS && offset <= block.last; turn++, offset += GROUP * WIDTH) {
#define OPERAND(number) {ulpmap_operand(number, ARITY, block, &blocks, offset + ulpmap_positions())}
        UlpmapLanes a = OPERAND(0), b = OPERAND(ARITY > 1), c = OPERAND(ARITY - 1), ref, residual;
#if INTEGER
        ref.all = EVALUATE(a.all, b.all, c.all);
        residual.all = 0u;
#else
        UlpmapLanes out = {*(global const uintN *)(outputs + (size_t)row * BLOCK_LANES + offset)};
        union {
            doubleN all;
            double each[WIDTH];
        } value = {EVALUATE(a.all, b.all, c.all)};
#if OUT_WIDTH < 32
        UlpmapLanes is_plain = {(uintN)0u};
#else
        // Most results are normal, and are clear of every multiple of half a gap.
        ref.all = as_uintN(convert_floatN(value.all));
        residual.all = as_uintN(as_intN(convert_uintN(as_longN(value.all)) << 3) >> 3);
        intN is_normal = MASK((ref.all & OUT_MAGNITUDE_MASK) - (OUT_SMALLEST_NORMAL_BITS + 1u) <
                              OUT_TOP - OUT_SMALLEST_NORMAL_BITS - 1u);
        intN is_clear = MASK(((residual.all + margin) & (GAP / 2 - 1u)) > 2u * margin);
        intN is_exact = MASK((residual.all | margin) == 0u);
        UlpmapLanes is_plain = {as_uintN(is_normal & (is_clear | is_exact))};
#endif
        for (uint lane = 0; lane < WIDTH; lane++)
            if (!is_plain.each[lane])
                ref.each[lane] = decide(value.each[lane], a.each[lane], b.each[lane],
                                        out.each[lane], margin, residual.each + lane);
        // With several operands, only the oracle knows all that flushing could explain.
        intN is_nan = MASK((ref.all == OUT_QUIET_NAN) &
                           ((out.all & OUT_MAGNITUDE_MASK) > OUT_TOP));
        intN may_flush = MASK(IS_SUBNORMAL(a.all));
#if !ENDS_WITH_INTEGER
        may_flush |= MASK(IS_SUBNORMAL(b.all) | IS_SUBNORMAL(c.all));
#endif
        may_flush &= ~is_nan & MASK(out.all != ref.all);
        residual.all = may_flush ? (uintN)UNDECIDED : residual.all;
#endif
        *(global uintN *)(list + offset) = ref.all;
        *(global uintN *)(list + BLOCK_LANES + offset) = residual.all;
#if IN_WIDTH == 16
        a.all = (a.all << 16) | (b.all & 0xffffu); // As `checksum_keys` in catalogue/inputs/blocks.py.
#endif
        *(global uintN *)(list + 2 * BLOCK_LANES + offset) = a.all;
    }
}

// For the audit. `specs` has three operands for each lane. Each gets its float64 result, and
// its side if that result is a power of two.
kernel void ulpmap_evaluate(ARGUMENTS)
{
    global const uint *lane = specs + 3 * get_global_id(0);
    double value = FIRST(EVALUATE((uintN)lane[0], (uintN)lane[1], (uintN)lane[2]));
    int residual;
    global double *answer = (global double *)results + 2 * get_global_id(0);
    answer[0] = value;
    answer[1] = side_of(round_to_output(value, &residual), lane[0], lane[1]);
}
