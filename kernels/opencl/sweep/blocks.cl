// A sweep's operands, made on the device. `inputs/blocks.py` is the same on the host.
// Integers only, so that no build option can change an operand.

#define SIGN 0x80000000u
#define MAGNITUDE 0x7fffffffu
#define INFINITE 0x7f800000u

// PoCL never inlines a builtin, and a call spills every vector register. So the loops that see
// every lane use operators, and reach a vector's lanes through a union.
#define INLINE static inline __attribute__((always_inline))

typedef union {
    uintN all;
    uint each[WIDTH];
} UlpmapLanes;

// `backends/screening.py` says what the fields mean.
typedef struct {
    uint base, key, step, first, last;
    uint trivial, ref_mask, ref_bits;
    int residual;
    uint flushed;
    ulong watch[2];
} Block;

uintN ulpmap_mix(uintN x)
{
    x = (x ^ (x >> 16)) * 0x85ebca6bu;
    x = (x ^ (x >> 13)) * 0xc2b2ae35u;
    return x ^ (x >> 16);
}

// In equal shares: any bits; a magnitude like `near`; a moderate one; all but equal to +-near.
uintN ulpmap_companion(uintN random, uintN near)
{
    uintN style = ulpmap_mix(random);
    uintN kept = random & 0x807fffffu;
    uintN alike = clamp(((near >> 23) & 255u) + (style >> 27), 16u, 270u) - 16u;
    uintN moderate = 119u + (style >> 28);
    style &= 3u;
    return style == 0u   ? random
           : style == 1u ? kept | (alike << 23)
           : style == 2u ? kept | (moderate << 23)
                         : near ^ (random & 0x800000ffu);
}

// |a * b|, truncated. Its exponent may wrap.
uintN ulpmap_product(uintN a, uintN b)
{
    uintN mantissa = mul_hi((a << 8) | SIGN, (b << 8) | SIGN);
    uintN carry = mantissa >> 31;
    return (((a >> 23) + (b >> 23) + carry - 128u) << 23) + (mantissa >> (7u + carry));
}

// With one operand, every pattern in turn. With more, the first still rises with the offset.
INLINE uintN ulpmap_operand(int row, int arity, uintN base, uintN key, uintN step, uintN offset)
{
    if (arity == 1)
        return base + offset;
    uintN random = ulpmap_mix((offset * 0x9e3779b9u) ^ key);
    uintN a = base + ((offset * step + mul_hi(random, step)) >> 9);
    uintN b = ulpmap_companion(ulpmap_mix(random + 1u), a);
    uintN c = ulpmap_companion(ulpmap_mix(random + 2u), ulpmap_product(a, b));
    return row == 0 ? a : row == 1 ? b : c;
}

// (0, 1, ..., WIDTH - 1).
INLINE uintN ulpmap_positions(void)
{
    UlpmapLanes positions;
    for (int lane = 0; lane < WIDTH; lane++)
        positions.each[lane] = lane;
    return positions.all;
}
