// Counting a batch's ordinary lanes, a vector at a time. Nearly every lane is ordinary: it equals its
// reference, or is within two gaps of the exact value and in its binade.
//
// Each function returns the lanes that are not ordinary, with bit n set for vector n of the batch.

// A batch has at most 32 vectors, so 6 bits can count its lanes in one position.
#define BATCH 32u

typedef struct {
    uint first, vectors;
    uintN outs[BATCH];
} Batch;

// One work-item's ordinary lanes.
typedef struct {
    // The batch's lanes with errors of 0, and of up to 0.5, 1, 1.5 and 2 gaps, in 6 bits each.
    uintN cells;
    uintN lanes, over_half, over_one, over_three_halves, other_nans;
    // The lane with the largest error in units, which is -1 if there is none.
    intN top_error;
    uintN top_operand, top_out;
} Ordinary;

INLINE uintN sizes_of(intN values)
{
    return select(as_uintN(values), 0u - as_uintN(values), values < 0);
}

INLINE void keep_top(Ordinary *ordinary, maskN is_ordinary, uintN error, uintN operands, uintN out)
{
    maskN is_top = is_ordinary & (as_intN(error) > ordinary->top_error);
    ordinary->top_error = select(ordinary->top_error, as_intN(error), is_top);
    ordinary->top_operand = select(ordinary->top_operand, operands, is_top);
    ordinary->top_out = select(ordinary->top_out, out, is_top);
}

INLINE void add_to_cell(Ordinary *ordinary, maskN is_ordinary, uintN error)
{
    uintN cell = splat(1u) << ((6u * ((error + (HALF_GAP - 1u)) >> 28u)) & 31u);
    ordinary->cells = select(ordinary->cells, ordinary->cells + cell, is_ordinary);
}

INLINE void empty_cells(Ordinary *ordinary)
{
    uintN cells = ordinary->cells;
    uintN over_one = ((cells >> 18u) & 63u) + (cells >> 24u);
    uintN over_half = ((cells >> 12u) & 63u) + over_one;
    ordinary->lanes += (cells & 63u) + ((cells >> 6u) & 63u) + over_half;
    ordinary->over_half += over_half;
    ordinary->over_one += over_one;
    ordinary->over_three_halves += cells >> 24u;
    ordinary->cells = splat(0u);
}

INLINE uintN with_other(uintN others, maskN is_ordinary, uint vector)
{
    return select(others | (1u << vector), others, is_ordinary);
}

INLINE uintN operands_of(Batch *batch, uint vector)
{
    return batch->first + vector * WIDTH + POSITIONS;
}

INLINE uint union_of(uintN vector)
{
    uint bits = 0u;
    for (uint lane = 0u; lane < WIDTH; lane++) {
        bits |= lane_of(vector, lane);
    }
    return bits;
}

INLINE uintN count_line(BUFFERS, Ordinary *ordinary, Batch *batch, Piece piece, bool is_nan)
{
    uintN others = splat(0u);
    uintN found = splat(0u);
    uint slope = table[piece.record];
    if (is_nan) {
        UNROLLED for (uint n = 0u; n < batch->vectors; n++) {
            maskN is_ordinary = (batch->outs[n] & F32_MAGNITUDE_MASK) > F32_INFINITY;
            maskN is_other = is_ordinary & (batch->outs[n] != piece.base);
            ordinary->other_nans = select(ordinary->other_nans, ordinary->other_nans + 1u, is_other);
            found = select(found, found + 1u, is_ordinary);
            others = with_other(others, is_ordinary, n);
        }
    } else {
        uintN ref = piece.base + slope * operands_of(batch, 0u);
        UNROLLED for (uint n = 0u; n < batch->vectors; n++) {
            maskN is_ordinary = batch->outs[n] == ref;
            found = select(found, found + 1u, is_ordinary);
            others = with_other(others, is_ordinary, n);
            ref += slope * WIDTH;
        }
    }
    ordinary->lanes += found;
    // All these lanes have the same error, so only the first of them can be the top.
    uintN error = splat(size_of(as_int(table[piece.record + 1u])));
    if (union_of(select(splat(0u), found, as_intN(error) > ordinary->top_error)) != 0u) {
        ROLLED for (uint n = 0u; n < batch->vectors; n++) {
            keep_top(ordinary, ((others >> n) & 1u) == 0u, error, operands_of(batch, n), batch->outs[n]);
        }
    }
    return others;
}

// Whether an output is a normal float that is more than two steps from both ends of its binade.
INLINE maskN is_well_inside(uintN out)
{
    return ((out & F32_FRACTION_MASK) - 3u <= F32_FRACTION_MASK - 5u) &
           ((out & F32_MAGNITUDE_MASK) - BINADE_STEPS < F32_INFINITY - BINADE_STEPS);
}

INLINE uintN count_list(BUFFERS, Ordinary *ordinary, Batch *batch, Piece piece, uint limit, bool is_integer)
{
    uintN others = splat(0u);
    UNROLLED for (uint n = 0u; n < batch->vectors; n++) {
        Estimate listed = on_list(buffers, piece, batch->first + n * WIDTH);
        uintN out = batch->outs[n];
        uintN apart = out - listed.steps;
        uintN error = sizes_of(as_intN((apart << GAP_BITS) - listed.fraction));
        maskN is_finite = (out & F32_MAGNITUDE_MASK) < F32_INFINITY;
        maskN is_right = (apart == 0u) & (is_finite | splat_mask(is_integer));
        maskN is_near = (apart + 2u <= 4u) & (error > HALF_GAP) & is_well_inside(out);
        maskN is_ordinary = (is_right | is_near) & (error < limit) & (listed.fraction != UNDECIDED);
        add_to_cell(ordinary, is_ordinary, error);
        keep_top(ordinary, is_ordinary, error, operands_of(batch, n), out);
        others = with_other(others, is_ordinary, n);
    }
    return others;
}

// The error in units, if the output is within three steps of the estimate.
INLINE uintN error_near(Estimate estimate, uintN out)
{
    return sizes_of(as_intN((out << GAP_BITS) - estimate.fraction));
}

// Whether an output is near its estimate and between `lowest` and `highest` steps of that binade, and
// the estimate is clear of a midpoint.
INLINE maskN is_near(Estimate estimate, uintN out, uint lowest, uint highest)
{
    uintN steps = out - estimate.binade;
    uintN from_midpoint = (estimate.fraction + HALF_GAP + estimate.margin) << (32u - GAP_BITS);
    return (steps - estimate.steps + 3u <= 6u) & (steps - lowest <= highest - lowest) &
           (from_midpoint > estimate.margin * 16u);
}

INLINE uintN count_cubic(Ordinary *ordinary, Batch *batch, Piece piece, Cubic cubic, uint limit)
{
    // A zero may be a flushed result. If the run may cross, a value near the top may be over it.
    uint lowest = select(BINADE_STEPS, 1u, (cubic.binade & F32_MAGNITUDE_MASK) == 0u);
    uint highest = 2u * BINADE_STEPS - select(0u, 3u, cubic.may_cross);
    uintN others = splat(0u);
    UNROLLED for (uint n = 0u; n < batch->vectors; n++) {
        uintN out = batch->outs[n];
        Estimate estimate = on_cubic(piece, cubic, operands_of(batch, n));
        uintN error = error_near(estimate, out);
        maskN is_ordinary = is_near(estimate, out, lowest, highest) & (error < limit);
        add_to_cell(ordinary, is_ordinary, error);
        keep_top(ordinary, is_ordinary, error, operands_of(batch, n), out);
        others = with_other(others, is_ordinary, n);
    }
    return others;
}

// `is_tangent` is a constant at each call, so that each function gets a loop of its own.
INLINE uintN count_rotation(BUFFERS, Ordinary *ordinary, Batch *batch, Piece piece, Run run, uint limit, bool is_tangent)
{
    uintN others = splat(0u);
    uint at = run.angles + 8u * (batch->first - run.first);
    UNROLLED for (uint n = 0u; n < batch->vectors; n++) {
        uintN out = batch->outs[n];
        Estimate estimate;
        if (is_tangent) {
            estimate = rotated_tangent(buffers, piece, run.angle, at + 8u * WIDTH * n);
        } else {
            estimate = rotated_sine(buffers, piece, run.angle, at + 8u * WIDTH * n);
        }
        uintN error = error_near(estimate, out);
        uintN at_most = error + estimate.margin;
        maskN is_ordinary = is_near(estimate, out, BINADE_STEPS + 3u, 2u * BINADE_STEPS - 3u) &
                            (at_most < limit) & (estimate.margin <= ACCURATE_MARGIN);
        add_to_cell(ordinary, is_ordinary, error);
        keep_top(ordinary, is_ordinary, at_most, operands_of(batch, n), out);
        others = with_other(others, is_ordinary, n);
    }
    return others;
}

// A lane is ordinary only if its error, in units, is under `limit`.
INLINE uintN count_ordinary(BUFFERS, Item *item, Ordinary *ordinary, Batch *batch, Piece piece, Run run, uint limit)
{
    uintN others = splat(0xffffffffu >> (32u - batch->vectors));
    if (piece.kind == KIND_LINE) {
        if (size_of(as_int(table[piece.record + 1u])) < limit) {
            bool is_nan = !item->is_integer && is_nan_bits(piece.base) && table[piece.record] == 0u;
            others = count_line(buffers, ordinary, batch, piece, is_nan);
        }
        return others;
    }
    if (piece.kind == KIND_POLYNOMIAL) {
        others = count_cubic(ordinary, batch, piece, run.cubic, limit);
    } else if (piece.kind == KIND_LIST) {
        others = count_list(buffers, ordinary, batch, piece, limit, item->is_integer);
    } else if (HAS_ROTATIONS && piece.kind == KIND_ROTATION) {
        if (run.is_tangent) {
            others = count_rotation(buffers, ordinary, batch, piece, run, limit, true);
        } else {
            others = count_rotation(buffers, ordinary, batch, piece, run, limit, false);
        }
    }
    empty_cells(ordinary);
    return others;
}
