// Exact widening of a narrow format to float32, and rounding back, for --via-f32. Both work on bits,
// with integers, so that no build option and no flushing can change them. CUDA shares this file.
// ../wgsl/via_f32.wgsl does the same, and a test holds them all equal to `FloatFormat.round`.

WORD WIDENED(WORD bits)
{
    WORD size = bits & (NARROW_SIGN - 1u);
    WORD moved = size << (23u - NARROW_FRACTION_WIDTH);
    WORD wide = moved + ((127u - NARROW_BIAS) << 23);
#if NARROW_BIAS < 127
    // A subnormal is a whole number of the least steps, and converts exactly.
    WORD scaled = WHOLE_AS_FLOAT_BITS(size) - ((NARROW_BIAS + NARROW_FRACTION_WIDTH - 1u) << 23);
    wide = size == 0u ? size : (size >> NARROW_FRACTION_WIDTH) == 0u ? scaled : wide;
#endif
    wide = size > NARROW_LARGEST_BITS ? moved | 0x7f800000u : wide;
    wide = size > NARROW_TOP ? wide | 0x00400000u : wide;
    return wide | ((bits & NARROW_SIGN) << (32u - NARROW_WIDTH));
}

// To nearest, ties to even. A carry runs on into the exponent field.
WORD ROUNDED(WORD bits)
{
    WORD size = bits & 0x7fffffffu;
    // Each binade under the format's smallest normal number drops one more bit.
    WORD field = min(max(size >> 23, (WORD)1u), (WORD)(128u - NARROW_BIAS));
    WORD dropped = min(151u - NARROW_FRACTION_WIDTH - NARROW_BIAS - field, (WORD)31u);
    WORD rebased = size - ((field - 1u) << 23);
    WORD under_half = ((WORD)1u << (dropped - 1u)) - 1u;
    WORD steps = (rebased + under_half + ((rebased >> dropped) & 1u)) >> dropped;
    steps = min(steps, (WORD)(NARROW_LARGEST_BITS + 1u)); // Infinity, or e4m3's NaN.
    WORD number = steps | ((bits >> 31) << (NARROW_WIDTH - 1u));
    return size > 0x7f800000u || steps > NARROW_TOP ? (WORD)NARROW_QUIET_NAN : number;
}
