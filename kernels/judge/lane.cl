// Judging one lane in full, as floats/distance.py does on the host.

// A work-group's totals are a binade's counts, then a checksum, then four words for each role.
#define TOTAL_CHECKSUM (COUNTS + 1u)
#define TOTAL_KEYS (COUNTS + 2u)
#define TOTALS (TOTAL_KEYS + 4u * ALL_ROLES)

// PICK in backends/sweep_protocol.py. `size` holds the bits of a float64 that is not negative,
// which compare as the numbers do.
typedef struct {
    Wide size;
    uint rank, offset, out, unused;
} Pick;

// One work-item's block, and what it has found in the lanes that it judged in full.
typedef struct {
    uint row, spec, base, first, last, flushed;
    bool is_integer, is_search, is_watching;
    // Whether the lane that is being judged must go to the host.
    bool is_for_host;
    // The counts that the last lane went into, as a byte each, from 1.
    uint last_counts;
    uint diverged;
    // For steps.cl: the block's direction, the last output so far, and what has been counted.
    uint direction, previous, backward_steps, first_backward;
    Wide total_ulp;
    Pick worst, largest, incomparable, violation, badly_wrong;
} Item;

// A lane, with how far its output is from the exact value.
typedef struct {
    uint offset, operand, out;
    Exact exact;
    bool is_comparable;
    // Both are 0 if the lane is not comparable. The error is in gaps, as the bits of a float64.
    uint ulp;
    Wide error;
} Lane;

INLINE Pick pick_of(uint rank, Wide size, uint offset, uint out)
{
    Pick pick;
    pick.size = size;
    pick.rank = rank;
    pick.offset = offset;
    pick.out = out;
    pick.unused = 0u;
    return pick;
}

INLINE Pick no_pick()
{
    return pick_of(0u, wide(0u, 0u), NO_LANE, 0u);
}

INLINE bool is_better(Pick a, Pick b)
{
    // Adding 1 to the size of the one with the lower offset breaks a tie.
    Wide size = wide_add(a.size, wide(0u, select(0u, 1u, a.offset < b.offset)));
    return a.rank > b.rank || (a.rank == b.rank && wide_less(b.size, size));
}

INLINE Pick chosen(Pick a, Pick b, bool is_b)
{
    return pick_of(select(a.rank, b.rank, is_b), select(a.size, b.size, is_b),
                   select(a.offset, b.offset, is_b), select(a.out, b.out, is_b));
}

INLINE Pick better(Pick a, Pick b)
{
    return chosen(a, b, is_better(b, a));
}

INLINE uint sum_of(uintN vector)
{
    uint sum = 0u;
    for (uint lane = 0u; lane < WIDTH; lane++) {
        sum += lane_of(vector, lane);
    }
    return sum;
}

INLINE void add_if_any(BUFFERS, uint index, uint amount)
{
    if (amount != 0u) {
        add_total(index, amount);
    }
}

// A lane goes into at most four counts: its class, its bin, and two of a verdict.
INLINE void count_in(BUFFERS, Item *item, uint index)
{
    add_total(index, 1u);
    item->last_counts = item->last_counts * 256u + index + 1u;
}

// Leave a lane to the host. The count includes the lanes for which there is no room.
INLINE void defer(BUFFERS, Item *item, uint offset, uint out)
{
    uint place = add_result(LAUNCH_DEFERRED_COUNT, 1u);
    uint lane = item->row * BLOCK_LANES + offset;
    if (place < DEFERRED_AT_ONCE) {
        set_result(LAUNCH_DEFERRED + 2u * place, lane);
        set_result(LAUNCH_DEFERRED + 2u * place + 1u, out);
    } else if (place < DEFERRED_LANES) {
        deferred[2u * place] = lane;
        deferred[2u * place + 1u] = out;
    }
}

// The better of a role's pick so far and another lane. When a block is watched, each pick stays at
// its watch, and a lane that reaches one is marked for the host.
INLINE Pick offered(Item *item, Pick so_far, Pick lane)
{
    bool is_best = is_better(lane, so_far);
    item->is_for_host = item->is_for_host || (is_best && item->is_watching);
    return chosen(so_far, lane, is_best && !item->is_watching);
}

INLINE bool is_nan_bits(uint bits)
{
    return (bits & OUT_MAGNITUDE_MASK) > OUT_TOP;
}

INLINE bool is_subnormal_bits(uint bits)
{
    return (bits & OUT_MAGNITUDE_MASK) - 1u < OUT_FRACTION_MASK;
}

// Whether a float is finite, and above the smallest normal.
INLINE bool is_plain(uint bits)
{
    return (bits & OUT_MAGNITUDE_MASK) - (BINADE_STEPS + 1u) < OUT_TOP - (BINADE_STEPS + 1u);
}

INLINE uint canonical(uint bits)
{
    return select(select(bits, 0u, (bits & OUT_MAGNITUDE_MASK) == 0u), OUT_QUIET_NAN,
                  is_nan_bits(bits));
}

// The bits of the float64 that is nearest to units 2^(scale - 29), for units under 2^62.
INLINE Wide as_float64(Wide units, int scale)
{
    int top = wide_highest_bit(units);
    Wide mantissa = wide_right(wide_add(wide_left(units, as_uint(61 - top)), wide(0u, 256u)), 9u);
    Wide bits = wide_add(mantissa, wide(as_uint(top + scale + 993) << 20u, 0u));
    return select(bits, units, (wide_high(units) | wide_low(units)) == 0u);
}

// The exponent field whose gap is the unit of an error. A power of two takes the one below it.
INLINE int gap_field(Exact exact)
{
    int below = as_int(exact.ref & OUT_MAGNITUDE_MASK) - select(0, 1, exact.residual <= 0);
    return max(below >> FIELD_SHIFT, 1);
}

// The size of the exact value, in units.
INLINE Wide exact_units(Exact exact)
{
    uint steps = (exact.ref & OUT_MAGNITUDE_MASK) - (as_uint(gap_field(exact) - 1) << FIELD_SHIFT);
    return wide_add(wide(steps >> (32u - GAP_BITS), steps << GAP_BITS),
                    wide_of_int(exact.residual));
}

// For an output that is not a NaN. The bits of an infinity read as 2^128.
INLINE Wide error_of(uint out, Exact exact)
{
    uint size = out & OUT_MAGNITUDE_MASK;
    uint field = max(size >> FIELD_SHIFT, 1u);
    int apart = as_int(field) - gap_field(exact);
    // An output that is far larger is kept under 2^61, and the exact value is scaled down to match.
    int scale = max(apart - 8, 0);
    uint mantissa = size - ((field - 1u) << FIELD_SHIFT);
    Wide ours = wide_right(wide(mantissa << 5u, 0u), as_uint(max(8 - apart, 0)));
    Wide theirs = wide_right(exact_units(exact), as_uint(scale));
    bool is_opposite = (out ^ exact.ref) >= OUT_SIGN;
    return as_float64(select(wide_abs(wide_sub(ours, theirs)), wide_add(ours, theirs), is_opposite),
                      scale);
}

INLINE Lane measured(Item *item, uint offset, uint out, Exact exact)
{
    Lane lane;
    lane.offset = offset;
    lane.operand = item->base + offset;
    lane.out = out;
    lane.exact = exact;
    lane.is_comparable = item->is_integer || is_nan_bits(out) == is_nan_bits(exact.ref);
    lane.ulp = select(0u, 1u, item->is_integer && out != exact.ref);
    lane.error = wide(0u, 0u);
    if (!item->is_integer && !is_nan_bits(out) && !is_nan_bits(exact.ref)) {
        uint ours = out & OUT_MAGNITUDE_MASK;
        uint right = exact.ref & OUT_MAGNITUDE_MASK;
        lane.ulp =
            select(size_of(as_int(ours - right)), ours + right, (out ^ exact.ref) >= OUT_SIGN);
        lane.error = error_of(out, exact);
    }
    return lane;
}

INLINE uint class_of(Item *item, Lane lane)
{
    uint ref = lane.exact.ref;
    if (is_plain(lane.out) && is_plain(ref) && (item->base & F32_INFINITY) != 0u) {
        return select(CLASS_VALUE, CLASS_SAME, lane.out == ref);
    }
    uint out = canonical(lane.out);
    bool is_tiny =
        is_subnormal_bits(ref) ||
        ((ref & OUT_MAGNITUDE_MASK) == OUT_SMALLEST_NORMAL_BITS && lane.exact.residual < 0);
    bool is_flushed =
        (is_tiny && out == 0u) || (is_subnormal_bits(lane.operand) && out == item->flushed);
    bool is_infinite = max(out & OUT_MAGNITUDE_MASK, ref & OUT_MAGNITUDE_MASK) == OUT_INFINITY;
    // The classes are tested from the last to the first, so that the first one that fits remains.
    uint found = select(CLASS_VALUE, CLASS_INFINITE, is_infinite);
    found = select(CLASS_NAN_VS_NUMBER, found, lane.is_comparable);
    found = select(found, CLASS_FLUSHED, is_flushed);
    found =
        select(found, select(CLASS_ZERO_SIGN, CLASS_NAN_BITS, out != 0u), out == canonical(ref));
    found = select(found, CLASS_VALUE, item->is_integer);
    return select(found, CLASS_SAME, lane.out == ref);
}

// Bin n holds the errors up to 2^(n - 1), and the last bin holds all the rest.
INLINE uint bin_of(Wide error)
{
    int exponent = as_int(wide_high(wide_sub(error, wide(0u, 1u)))) >> 20u;
    return min(as_uint(max(exponent - 1021, 0)), BINS - 1u);
}

// Picks are ranked by an upper bound on their error, to within USUAL_MARGIN. Only a rotation's
// margin can be larger, near a zero or a pole.
INLINE Wide ranked_error(Piece piece, Lane lane)
{
    if (!HAS_ROTATIONS || piece.kind != KIND_ROTATION || lane.exact.margin <= USUAL_MARGIN) {
        return lane.error;
    }
    int exponent = as_int(wide_high(lane.error) >> 20u) - 1023;
    Wide margin = wide(0u, lane.exact.margin);
    if (exponent < -1) {
        return as_float64(wide_add(wide(0u, size_of(lane.exact.residual)), margin), 0);
    }
    return wide_add(lane.error, wide_shift(margin, exponent - 23));
}

INLINE void count_lane(BUFFERS, Item *item, Piece piece, Lane lane)
{
    count_in(buffers, item, class_of(item, lane));
    count_in(buffers, item,
             select(COUNT_INCOMPARABLE, COUNT_HISTOGRAM + bin_of(lane.error), lane.is_comparable));
    if (!lane.is_comparable) {
        item->incomparable =
            better(item->incomparable, pick_of(0u, lane.error, lane.offset, lane.out));
        return;
    }
    item->diverged += min(lane.ulp, 1u);
    item->total_ulp = wide_add(item->total_ulp, wide(0u, lane.ulp));
    Pick pick = pick_of(0u, ranked_error(piece, lane), lane.offset, lane.out);
    if (wide_high(pick.size) >= wide_high(item->largest.size)) {
        item->largest = offered(item, item->largest, pick);
    }
    if (lane.ulp >= item->worst.rank) {
        pick.rank = lane.ulp;
        item->worst = offered(item, item->worst, pick);
    }
}

// Count more lanes that are just like the last one, and that come after it.
INLINE void count_again(BUFFERS, Item *item, uint ulp, uint times)
{
    ROLLED for (uint counts = item->last_counts; counts != 0u; counts >>= 8u) {
        add_total((counts & 255u) - 1u, times);
    }
    item->diverged += min(ulp, 1u) * times;
    item->total_ulp =
        wide_add(item->total_ulp, wide_times(wide_left(wide(0u, ulp), 16u), as_int(times << 15u)));
}
