// Screening a launch's outputs against float64. A work-group takes one slice of one block.
//
// Nearly every lane is ordinary: within two gaps of a normal result, and not near a boundary.
// Those are counted a vector at a time, in 32-bit integers. The rest go to `judge_lane`.
// A turn is one step of a work-item's loop, in which it handles one vector.

#define SLICES (BLOCK_LANES / SLICE_LANES)
#define STRIDE (GROUP * WIDTH)
#define TURNS (SLICE_LANES / STRIDE)
#define TURNS_PER_ROUND (TURNS < 128 ? TURNS : 128) // Few enough to count in a byte.
#define BATCH (WIDTH == 1 ? 4 : 1) // Turns whose outputs are loaded together.

#define OPERAND(row) \
    ulpmap_operand(row, ARITY, (uintN)block.base, (uintN)block.key, (uintN)block.step, offsets)

// Count the ordinary lanes. `halves` holds how many have errors up to 0.5, 1, 1.5 and 2 gaps.
void count_ordinary(Item *item, uint4 halves, uint nan_bits)
{
    uint diverged = halves.y + halves.z + halves.w;
    ADD(item->counts, CLASS_SAME, halves.x - nan_bits);
    ADD(item->counts, COUNT_HISTOGRAM, halves.x);
    if (nan_bits)
        ADD(item->counts, CLASS_NAN_BITS, nan_bits);
    if (diverged) {
        ADD(item->counts, CLASS_VALUE, diverged);
        ADD(item->counts, COUNT_DIVERGED, diverged);
        ADD(item->counts, COUNT_HISTOGRAM + 1, halves.y);
        ADD(item->counts, COUNT_HISTOGRAM + 2, halves.z + halves.w);
        item->total_ulp += diverged + halves.w;
    }
}

typedef struct {
    uintN turns[BATCH];
} Batch;

INLINE Batch load_batch(global const uint *outputs, uint offset)
{
    Batch batch;
    for (uint turn = 0; turn < BATCH; turn++)
        batch.turns[turn] = ((global const uintN *)(outputs + offset))[turn * GROUP];
    return batch;
}

// `trivial` is a constant at each call, so that each kind of block gets a loop of its own.
INLINE void screen_slice(Item *item, global const uint *outputs, uint start, const bool trivial)
{
    const Block block = *item->block;
    const uint margin = item->margin;
    const double4 prepared = trivial ? UNPREPARED : prepare_slice(block.base + start);
    const bool any_subnormal = ARITY > 1 || !(block.base & F32_INFINITY);
    const bool ref_is_nan = !INTEGER && is_nan_bits(block.ref_bits);
    // Any NaN matches a NaN.
    const uint right_above = ref_is_nan ? F32_INFINITY : F32_MAGNITUDE_MASK;
    const int trivial_error = abs(block.residual);
    const uintN positions = ulpmap_positions();

    uintN sums = 0u, nan_bits = 0u, top_offset = 0u;
    intN top_error = -1;
    uint4 halves = make_uint4(0u, 0u, 0u, 0u);
    uint offset = start + get_local_id(0) * WIDTH;
    // A GPU has too few loads in flight unless each is started a batch before it is needed.
    Batch batch, ahead = load_batch(outputs, offset);
    for (uint round = 0; round < TURNS / TURNS_PER_ROUND; round++) {
        uintN packed = 0u; // Each byte counts one half gap's lanes.
#if BATCH > 1
#pragma unroll 4
#endif
        for (uint turn = 0; turn < TURNS_PER_ROUND; turn++, offset += STRIDE) {
            if (turn % BATCH == 0) {
                batch = ahead;
                ahead = load_batch(outputs, (offset + BATCH * STRIDE) % BLOCK_LANES);
            }
            uintN out = batch.turns[turn % BATCH], offsets = offset + positions;
            uintN a = OPERAND(0), b = OPERAND(1), c = OPERAND(2);
            Exact exact_value;
            intN ordinary, error;
            if (trivial) {
                uintN ref = (a & block.ref_mask) | block.ref_bits;
                exact_value = PASTE(convert_, Exact)(ref);
                ordinary = MASK((out == ref) | ((out & F32_MAGNITUDE_MASK) > right_above));
                error = trivial_error;
            } else {
                exact_value = evaluate(a, b, c, prepared, any_subnormal);
                ordinary = screen_vector(out, exact_value, margin, &error);
                // A wrong output for a subnormal operand may be a flush.
                if (FLOAT_OPERANDS && any_subnormal)
                    ordinary &=
                        MASK((error < 1 << 28) | (is_normal(a) & is_normal(b) & is_normal(c)));
            }
            sums += checksum(a, out);
            if (trivial) {
                packed -= as_uintN(ordinary);
                nan_bits -= as_uintN(ordinary & MASK(out != F32_QUIET_NAN));
                top_offset = top_error < 0 ? offsets : top_offset; // Until a lane is ordinary.
                top_error = ordinary ? error : top_error;
            } else {
                packed += as_uintN(ordinary) & ((uintN)1u << (as_uintN(error >> 25) & 24u));
                intN is_top = ordinary & (error > top_error);
                top_offset = is_top ? offsets : top_offset;
                top_error = is_top ? error : top_error;
            }
            if (!every(ordinary))
                judge_lanes(item, ~ordinary, offset, a, b, c, out, convert_doubleN(exact_value));
        }
        halves.x += sum_of(packed & 255u);
        halves.y += sum_of((packed >> 8) & 255u);
        halves.z += sum_of((packed >> 16) & 255u);
        halves.w += sum_of(packed >> 24);
    }

    count_ordinary(item, halves, trivial && ref_is_nan ? sum_of(nan_bits) : 0u);
    ADD(item->counts, COUNT_CHECKSUM, sum_of(sums));
    int error = -1;
    UlpmapLanes errors = {as_uintN(top_error)}, offsets = {top_offset};
    for (int lane = 0; lane < WIDTH; lane++) {
        int found = errors.each[lane];
        if (found > error || (found == error && offsets.each[lane] < offset)) {
            error = found;
            offset = offsets.each[lane];
        }
    }
    uint ulp = (error + (1 << 28) - 1) >> 29;
    if (error >= 0)
        consider_lane(&item->worst, offset, outputs[offset], ulp, error / UNITS);
}

// Judge each lane in full. This is for a slice in which a range ends, or whose errors are watched.
void judge_slice(Item *item, global const uint *outputs, uint start)
{
    const Block block = *item->block;
    const double4 prepared = prepare_slice(block.base + start);
    uintN sums = 0u;
    for (uint turn = 0; turn < TURNS; turn++) {
        uint offset = start + turn * STRIDE + get_local_id(0) * WIDTH;
        if (offset > block.last || offset + WIDTH <= block.first)
            continue;
        uintN offsets = offset + ulpmap_positions();
        uintN out = *(global const uintN *)(outputs + offset);
        uintN a = OPERAND(0), b = OPERAND(1), c = OPERAND(2);
        intN inside = MASK((offsets >= block.first) & (offsets <= block.last));
        doubleN exact_value = ARITY == 1 && block.trivial
                                  ? convert_doubleN((a & block.ref_mask) | block.ref_bits)
                                  : convert_doubleN(evaluate(a, b, c, prepared, true));
        sums += checksum(a, out) & as_uintN(inside);
        judge_lanes(item, inside, offset, a, b, c, out, exact_value);
    }
    ADD(item->counts, COUNT_CHECKSUM, sum_of(sums));
}

// The second dimension counts blocks. Counts are kept per block, and worst lanes per slice.
kernel void screen(global const Block *blocks, global const uint *outputs, uint margin,
                   global uint *block_counts, global WorstLanes *slice_worst,
                   global uint2 *deferred)
{
    GROUP_SHARED uint counts[COUNTS];
    GROUP_SHARED WorstLanes worst[GROUP];
    uint me = get_local_id(0), slot = get_global_id(1), start = get_group_id(0) * SLICE_LANES;
    for (uint index = me; index < COUNTS; index += GROUP)
        counts[index] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    Item item = {blocks + slot, deferred, counts, slot, margin, 0, no_worst()};
    outputs += (size_t)slot * BLOCK_LANES;
    uint end = start + SLICE_LANES - 1, first = blocks[slot].first, last = blocks[slot].last;
    if (start <= last && end >= first) {
        if (start < first || end > last || as_double(blocks[slot].watch[0]) >= 0.0)
            judge_slice(&item, outputs, start);
        else if (ARITY == 1 && blocks[slot].trivial)
            screen_slice(&item, outputs, start, true);
        else
            screen_slice(&item, outputs, start, false);
    }
    // In 16-bit limbs, which 32-bit atomics can add up with no carry.
    for (uint limb = 0; item.total_ulp; limb++, item.total_ulp >>= 16)
        ADD(counts, COUNT_TOTAL_ULP + limb, (uint)item.total_ulp & 0xffffu);

    WorstLanes ours = item.worst;
    for (uint stride = GROUP / 2; stride; stride /= 2) {
        if (me >= stride && me < 2 * stride)
            worst[me] = ours;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < stride)
            merge(&ours, worst[me + stride]);
    }
    if (me == 0)
        slice_worst[slot * SLICES + get_group_id(0)] = ours;
    for (uint index = me; index < COUNTS; index += GROUP)
        if (counts[index])
            atomic_add(block_counts + slot * COUNTS + index, counts[index]);
}

kernel void gather(global const WorstLanes *slice_worst, global WorstLanes *block_worst)
{
    WorstLanes worst = no_worst();
    for (uint slice = 0; slice < SLICES; slice++)
        merge(&worst, slice_worst[get_global_id(0) * SLICES + slice]);
    block_worst[get_global_id(0)] = worst;
}
