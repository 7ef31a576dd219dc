// A sweep's operands, made on the device. catalogue/inputs/blocks.py does the same on the host.
// This uses only integers, so that no build option can change an operand.
// The F32_ constants, here and in the rest of this folder, come from `FloatFormat.c_defines`.

// A vector's lanes are reached through a union, since a builtin would cost a call on PoCL.
typedef union {
    uintN all;
    uint each[WIDTH];
} UlpmapLanes;

// The start of a BLOCK_SPEC. catalogue/inputs/blocks.py says what the fields mean.
typedef struct {
    uint base, key, step, first, last, width, has_integer;
    uint low[3], size[3], stride[3], cells[3], period[3];
} Block;

// The fields in which the blocks of a vector's lanes may differ.
typedef struct {
    UlpmapLanes base, key, step;
    UlpmapLanes low[3], size[3], stride[3], cells[3], period[3];
} UlpmapBlocks;

INLINE void ulpmap_set_block(UlpmapBlocks *blocks, int lane, global const Block *block)
{
    blocks->base.each[lane] = block->base;
    blocks->key.each[lane] = block->key;
    blocks->step.each[lane] = block->step;
    for (int row = 0; row < 3; row++) {
        blocks->low[row].each[lane] = block->low[row];
        blocks->size[row].each[lane] = block->size[row];
        blocks->stride[row].each[lane] = block->stride[row];
        blocks->cells[row].each[lane] = block->cells[row];
        blocks->period[row].each[lane] = block->period[row];
    }
}

uintN ulpmap_mix(uintN x)
{
    x = (x ^ (x >> 16)) * 0x85ebca6bu;
    x = (x ^ (x >> 13)) * 0xc2b2ae35u;
    return x ^ (x >> 16);
}

// A further operand. Four kinds are equally likely: any bits, a magnitude like that of `near`,
// a moderate magnitude, and a value almost equal to +-near.
uintN ulpmap_further_operand(uintN random, uintN near)
{
    uintN style = ulpmap_mix(random);
    uintN kept = random & (F32_SIGN | F32_FRACTION_MASK);
    uintN alike = clamp(((near >> F32_FRACTION_WIDTH) & 255u) + (style >> 27), 16u, 270u) - 16u;
    uintN moderate = 119u + (style >> 28);
    style &= 3u;
    return style == 0u   ? random
           : style == 1u ? kept | (alike << F32_FRACTION_WIDTH)
           : style == 2u ? kept | (moderate << F32_FRACTION_WIDTH)
                         : near ^ (random & 0x800000ffu);
}

// |a * b|, truncated. Its exponent may wrap.
uintN ulpmap_product(uintN a, uintN b)
{
    uintN mantissa = mul_hi((a << 8) | 0x80000000u, (b << 8) | 0x80000000u);
    uintN carry = mantissa >> 31;
    return (((a >> F32_FRACTION_WIDTH) + (b >> F32_FRACTION_WIDTH) + carry - 128u)
            << F32_FRACTION_WIDTH) + (mantissa >> (7u + carry));
}

INLINE uintN ulpmap_box_operand(int row, const UlpmapBlocks *blocks, uintN random, uintN offset)
{
    uintN stride = blocks->stride[row].all;
    uintN start = offset / blocks->period[row].all % blocks->cells[row].all * stride;
    uintN rest = blocks->size[row].all - start, room = rest < stride ? rest : stride;
    return blocks->low[row].all + start + mul_hi(ulpmap_mix(random + (uint)row), room);
}

// Operand number `row` at an offset in each lane's block. The blocks that share a vector are of one
// kind, so `block` may be any of them. A search's operands are pseudo-random, but the first still
// rises with the offset.
INLINE uintN ulpmap_operand(int row, int arity, Block block, const UlpmapBlocks *blocks,
                            uintN offset)
{
    uintN base = blocks->base.all, key = blocks->key.all, step = blocks->step.all;
    if (arity == 1)
        return base + offset;
    bool is_integer = block.has_integer && row == arity - 1;
    uint spare = 32u - block.width;
    if (!block.step) {
        uintN highest = (base + offset) << (32u - (arity - row) * block.width);
        if (is_integer)
            return as_uintN(as_intN(highest) >> (int)spare);
        return highest >> spare;
    }
    uintN random = ulpmap_mix((offset * 0x9e3779b9u) ^ key);
    if (block.cells[0])
        return ulpmap_box_operand(row, blocks, random, offset);
    if (is_integer)
        return ulpmap_mix(random + 1u) % (2u * MOST_EXPONENT + 1u) - MOST_EXPONENT;
    uintN a = base + ((offset * step + mul_hi(random, step)) >> 9);
    uintN b = ulpmap_further_operand(ulpmap_mix(random + 1u), a);
    uintN c = ulpmap_further_operand(ulpmap_mix(random + 2u), ulpmap_product(a, b));
    return (row == 0 ? a : row == 1 ? b : c) >> spare;
}

// (0, 1, ..., WIDTH - 1).
INLINE uintN ulpmap_positions(void)
{
    UlpmapLanes positions;
    for (int lane = 0; lane < WIDTH; lane++)
        positions.each[lane] = lane;
    return positions.all;
}
