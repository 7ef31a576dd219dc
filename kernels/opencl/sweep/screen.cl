// Screening a launch's outputs against float64. A work-group takes one slice of one block.
//
// Nearly every lane is ordinary: within two gaps of a normal result, and not near a boundary.
// Those are counted a vector at a time, in 32-bit integers. The rest go to `judge_lane`.

#define SLICES (BLOCK_LANES / SLICE_LANES)
#define TURNS (SLICE_LANES / (GROUP * WIDTH))
#define TURNS_PER_ROUND (TURNS < 128 ? TURNS : 128) // Few enough to count in a byte.

#ifdef PREPARE
#define PREPARED , prepared
#else
#define PREPARED
#define PREPARE(first, last) (double4)0.0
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

#define is_normal(bits) (((bits) & INFINITE) != 0u)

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
    return PREPARE(widen((uintN)first).x, widen((uintN)(first + SLICE_LANES - 1)).x);
}

// For the audit: each lane's float64 result, and its side if that result is a power of two.
kernel void audit(global const uint *operands, uint count, global double2 *answers)
{
    size_t lane = get_global_id(0);
    uint a = operands[lane], b = operands[count + lane], c = operands[2 * count + lane];
    double value = evaluate((uintN)a, (uintN)b, (uintN)c, prepare_slice(a), true).x;
    int residual;
    answers[lane] = (double2)(value, side_of(round_to_float32(value, &residual), a, b));
}

// Which lanes are ordinary, and their errors in residual units.
INLINE intN screen_vector(uintN out, Exact exact_value, uint margin, intN *error)
{
#if INTEGER
    *error = 0;
    return out == exact_value;
#else
    uintN ref = as_uintN(convert_floatN(exact_value));
    intN residual = as_intN(convert_uintN(as_longN(exact_value)) << 3) >> 3;
    uintN apart = out - ref;
    intN signed_units = as_intN((apart << 29) - as_uintN(residual));
    uintN units = signed_units < 0 ? -as_uintN(signed_units) : as_uintN(signed_units);
    uintN binade = (ref + as_uintN(residual >> 31)) & 0xff800000u;
    *error = as_intN(units);
    // Half gaps are the boundaries; but an output that is all but exact is right on either side.
    intN clear = (((units + margin) & 0x0fffffffu) > 2u * margin) | (units <= margin);
    intN normal = (ref & MAGNITUDE) - (SMALLEST_NORMAL + 3u) < INFINITE - SMALLEST_NORMAL - 6u;
    return clear & normal & (apart + 2u <= 4u) & (units < 1u << 30) &
           (out - binade <= SMALLEST_NORMAL);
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
#if WIDTH == 8
    int4 four = flags.lo & flags.hi;
#else
    int4 four = flags;
#endif
    int2 two = four.lo & four.hi;
    return two.x & two.y;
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
        uint4 operands = (uint4)(as.each[lane], bs.each[lane], cs.each[lane], 0u);
        if (flags.each[lane])
            judge_lane(item, first_offset + lane, operands, outs.each[lane], values.each[lane]);
    }
}

// Ordinary lanes, from how many lie in each of the first four half gaps.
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

// `trivial` is a constant at each call, so that each kind of block gets a loop of its own.
INLINE void screen_slice(Item *item, global const uint *outputs, uint start, const bool trivial)
{
    const Block block = *item->block;
    const uint margin = item->margin;
    const double4 prepared = trivial ? (double4)0.0 : prepare_slice(block.base + start);
    const bool any_subnormal = ARITY > 1 || !(block.base & INFINITE);
    const bool ref_is_nan = !INTEGER && is_nan_bits(block.ref_bits);
    const bool partial = start < block.first || start + SLICE_LANES - 1 > block.last;
    const bool wary = partial || as_double(block.watch[0]) >= 0.0;
    const int trivial_error = abs(block.residual);
    const uintN positions = ulpmap_positions();

    uintN sums = 0u, nan_bits = 0u, top_offset = 0u;
    intN top_error = -1;
    uint4 halves = 0u;
    uint offset = start + get_local_id(0) * WIDTH;
    // A GPU has too few loads in flight unless each is started a turn before it is needed.
    uintN ahead = *(global const uintN *)(outputs + offset);
    for (uint round = 0; round < TURNS / TURNS_PER_ROUND; round++) {
        uintN packed = 0u; // Each byte counts one half gap's lanes.
        for (uint turn = 0; turn < TURNS_PER_ROUND; turn++, offset += GROUP * WIDTH) {
            uintN out = ahead, offsets = offset + positions;
            ahead = *(global const uintN *)(outputs + (offset + GROUP * WIDTH) % BLOCK_LANES);
            if (partial && (offset > block.last || offset + WIDTH <= block.first))
                continue;
#define OPERAND(row) \
    ulpmap_operand(row, ARITY, (uintN)block.base, (uintN)block.key, (uintN)block.step, offsets)
            uintN a = OPERAND(0), b = OPERAND(1), c = OPERAND(2);
            Exact exact_value;
            intN ordinary, error, inside = -1;
            if (trivial) {
                uintN ref = (a & block.ref_mask) | block.ref_bits;
                exact_value = PASTE(convert_, Exact)(ref);
                ordinary = ref_is_nan ? (out & MAGNITUDE) > INFINITE : out == ref;
                error = trivial_error;
            } else {
                exact_value = evaluate(a, b, c, prepared, any_subnormal);
                ordinary = screen_vector(out, exact_value, margin, &error);
                // A wrong output for a subnormal operand may be a flush.
                if (FLOAT_OPERANDS && any_subnormal)
                    ordinary &= (error < 1 << 28) | (is_normal(a) & is_normal(b) & is_normal(c));
            }
            if (wary) {
                inside = (offsets >= block.first) & (offsets <= block.last);
                ordinary = 0;
            }
            sums += checksum(a, out) & as_uintN(inside);
            if (trivial) {
                packed -= as_uintN(ordinary);
                nan_bits -= as_uintN(ordinary & (out != QUIET_NAN));
                top_offset = (ordinary & (top_error < 0)) ? offsets : top_offset;
                top_error = ordinary ? error : top_error;
            } else {
                packed += as_uintN(ordinary) & ((uintN)1u << (as_uintN(error >> 25) & 24u));
                intN leads = ordinary & (error > top_error);
                top_offset = leads ? offsets : top_offset;
                top_error = leads ? error : top_error;
            }
            if (!every(ordinary))
                judge_lanes(item, inside & ~ordinary, offset, a, b, c, out,
                            convert_doubleN(exact_value));
        }
        halves += (uint4)(sum_of(packed & 255u), sum_of((packed >> 8) & 255u),
                          sum_of((packed >> 16) & 255u), sum_of(packed >> 24));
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
        nominate(&item->leads, offset, outputs[offset], ulp, error / UNITS);
}

// The second dimension counts blocks. Counts are added up for each block, and leads for each slice.
kernel void screen(global const Block *blocks, global const uint *outputs, uint margin,
                   global uint *block_counts, global Leads *slice_leads, global uint2 *deferred)
{
    local uint counts[COUNTS];
    local Leads leads[GROUP];
    uint me = get_local_id(0), slot = get_global_id(1), start = get_group_id(0) * SLICE_LANES;
    for (uint index = me; index < COUNTS; index += GROUP)
        counts[index] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    Item item = {blocks + slot, deferred, counts, slot, margin, 0, no_leads()};
    outputs += (size_t)slot * BLOCK_LANES;
    if (start <= blocks[slot].last && start + SLICE_LANES > blocks[slot].first) {
        if (ARITY == 1 && blocks[slot].trivial)
            screen_slice(&item, outputs, start, true);
        else
            screen_slice(&item, outputs, start, false);
    }
    // In 16-bit limbs, which 32-bit atomics can add up with no carry.
    for (uint limb = 0; item.total_ulp; limb++, item.total_ulp >>= 16)
        ADD(counts, COUNT_TOTAL_ULP + limb, (uint)item.total_ulp & 0xffffu);

    Leads ours = item.leads;
    for (uint stride = GROUP / 2; stride; stride /= 2) {
        if (me >= stride && me < 2 * stride)
            leads[me] = ours;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < stride)
            merge(&ours, leads[me + stride]);
    }
    if (me == 0)
        slice_leads[slot * SLICES + get_group_id(0)] = ours;
    for (uint index = me; index < COUNTS; index += GROUP)
        if (counts[index])
            atomic_add(block_counts + slot * COUNTS + index, counts[index]);
}

kernel void gather(global const Leads *slice_leads, global Leads *block_leads)
{
    Leads leads = no_leads();
    for (uint slice = 0; slice < SLICES; slice++)
        merge(&leads, slice_leads[get_global_id(0) * SLICES + slice]);
    block_leads[get_global_id(0)] = leads;
}
