// Counting a batch's ordinary lanes, a vector at a time. Nearly every lane is ordinary: it equals
// its reference, or is within two gaps of the exact value and in its binade.
//
// Each function returns the lanes that are not ordinary, with bit n set for vector n of the batch.

// A batch has at most 32 vectors, so 6 bits can count its lanes in one position.
#define BATCH 32u

typedef struct {
    uint first, vectors;
    // Which vectors have lanes that are not ordinary. Until that is known, it is the last batch's.
    uint exceptions;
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

INLINE bool has_any(maskN mask)
{
    return union_of(select(splat(0u), splat(1u), mask)) != 0u;
}

INLINE maskN is_nan_in(uintN out)
{
    return (out & OUT_MAGNITUDE_MASK) > OUT_TOP;
}

// Whether every output is `first + n step`, where n is the number of its vector.
INLINE bool is_progression(Batch *batch, uintN first, uint step)
{
    uintN expected = first;
    uintN differences = splat(0u);
    UNROLLED for (uint n = 0u; n < batch->vectors; n++) {
        differences |= batch->outs[n] ^ expected;
        expected += step;
    }
    return union_of(differences) == 0u;
}

INLINE uintN count_line(Ordinary *ordinary, Batch *batch, Piece piece, bool is_nan)
{
    uint slope = piece.slope;
    uintN ref = piece.base + slope * operands_of(batch, 0u);
    // Most devices always give the same NaN.
    maskN is_other_nan = splat_mask(is_nan) & (batch->outs[0] != ref) & is_nan_in(batch->outs[0]);
    uintN others = splat(0u);
    if (is_progression(batch, select(ref, batch->outs[0], is_other_nan), slope * WIDTH)) {
        ordinary->lanes += batch->vectors;
        ordinary->other_nans += select(splat(0u), splat(batch->vectors), is_other_nan);
    } else {
        ROLLED for (uint n = 0u; n < batch->vectors; n++) {
            maskN is_right = batch->outs[n] == ref;
            is_other_nan = splat_mask(is_nan) & !is_right & is_nan_in(batch->outs[n]);
            ordinary->lanes += select(splat(0u), splat(1u), is_right | is_other_nan);
            ordinary->other_nans += select(splat(0u), splat(1u), is_other_nan);
            others = with_other(others, is_right | is_other_nan, n);
            ref += slope * WIDTH;
        }
    }
    // All these lanes have the same error, so only the first of them can be the top.
    uintN error = splat(size_of(as_int(piece.parameter)));
    ROLLED for (uint n = 0u; n < batch->vectors && has_any(as_intN(error) > ordinary->top_error);
                n++) {
        keep_top(ordinary, ((others >> n) & 1u) == 0u, error, operands_of(batch, n),
                 batch->outs[n]);
    }
    return others;
}

// Whether an output is a normal float that is more than two steps from both ends of its binade.
INLINE maskN is_well_inside(uintN out)
{
    return ((out & OUT_FRACTION_MASK) - 3u <= OUT_FRACTION_MASK - 5u) &
           ((out & OUT_MAGNITUDE_MASK) - BINADE_STEPS < OUT_TOP - BINADE_STEPS);
}

// Count the batch if every output is its reference and is ordinary, and say whether that is so.
INLINE bool count_whole_list(BUFFERS, Ordinary *ordinary, Batch *batch, Piece piece, uint limit,
                             bool is_integer)
{
    uintN differences = splat(0u);
    uintN largest = splat(0u);
    uintN top_error = splat(0u);
    UNROLLED for (uint n = 0u; n < batch->vectors; n++) {
        Estimate listed = on_list(buffers, piece, batch->first, n * WIDTH);
        differences |= batch->outs[n] ^ listed.steps;
        largest = max(largest, listed.steps & OUT_MAGNITUDE_MASK);
        top_error = max(top_error, sizes_of(as_intN(listed.fraction)));
    }
    // The top is found in `count_list`, if these lanes may have it.
    if (has_any((differences != 0u) | ((largest >= OUT_TOP) & splat_mask(!is_integer)) |
                (top_error >= limit) | (as_intN(top_error) > ordinary->top_error))) {
        return false;
    }
    ordinary->lanes += batch->vectors;
    return true;
}

INLINE uintN count_list(BUFFERS, Ordinary *ordinary, Batch *batch, Piece piece, uint limit,
                        bool is_integer)
{
    uintN others = splat(0u);
    ROLLED for (uint n = 0u; n < batch->vectors; n++) {
        Estimate listed = on_list(buffers, piece, batch->first, n * WIDTH);
        uintN out = batch->outs[n];
        uintN apart = out - listed.steps;
        uintN error = sizes_of(as_intN((apart << GAP_BITS) - listed.fraction));
        maskN is_finite = (out & OUT_MAGNITUDE_MASK) < OUT_TOP;
        maskN is_right = (apart == 0u) & (is_finite | splat_mask(is_integer));
        // An error of just 1.5 gaps, from a tie, does not show whether the output is 1 or 2 ulp off.
        maskN is_near = (apart + 2u <= 4u) & (error > HALF_GAP) & (error != 3u * HALF_GAP) &
                        is_well_inside(out);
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

// How far the estimate and its margin are past a midpoint between floats, in eighths of a unit.
INLINE uintN past_midpoint(Estimate estimate)
{
    return (estimate.fraction + HALF_GAP + estimate.margin) << (32u - GAP_BITS);
}

// Whether an output is near its estimate and between `lowest` and `highest` steps of that binade,
// and the estimate is clear of a midpoint.
INLINE maskN is_near(Estimate estimate, uintN out, uint lowest, uint highest)
{
    uintN steps = out - estimate.binade;
    return (steps - estimate.steps + 3u <= 6u) & (steps - lowest <= highest - lowest) &
           (past_midpoint(estimate) > estimate.margin * 16u);
}

// The fewest steps of an ordinary output in a cubic's binade. A zero may be a flushed result.
INLINE uint lowest_steps(Cubic cubic)
{
    return select(BINADE_STEPS, 1u, (cubic.binade & OUT_MAGNITUDE_MASK) == 0u);
}

// Count the batch if all its lanes are ordinary, and say whether they are. This is the usual case,
// and takes about half the instructions of `count_cubic`, since it tests only the batch's extremes.
INLINE bool count_whole_cubic(Ordinary *ordinary, Batch *batch, Piece piece, Cubic cubic,
                              uint limit)
{
    // A line in 1/128 of a gap, which is within 1.75 gaps of the cubic, less 4 gaps.
    uint start = (cubic.binade + cubic.steps) * 128u - (64u + 512u);
    uint slope = cubic.whole_slope * 128u + (as_uint(cubic.slope_fraction + 256) >> 9u);
    uint lowest = cubic.binade + lowest_steps(cubic);
    uintN above_line = splat(0u);
    uintN above_lowest = splat(0u);
    uintN clearance = splat(0xffffffffu);
    uintN bytes = splat(0u);
    uintN top_error = splat(0u);
    uintN top_t = operands_of(batch, 0u) - cubic.middle;
    uintN top_out = batch->outs[0];
    UNROLLED for (uint n = 0u; n < batch->vectors; n++) {
        uintN out = batch->outs[n];
        uintN t = operands_of(batch, n) - cubic.middle;
        Estimate estimate = on_cubic(piece, cubic, t + cubic.middle);
        uintN error = error_near(estimate, out);
        above_line |= out * 128u - (start + slope * t);
        above_lowest = max(above_lowest, out - lowest);
        clearance = min(clearance, past_midpoint(estimate));
        bytes += splat(1u) << ((error >> 25u) & 24u); // Each byte counts one half gap's lanes.
        top_t = select(top_t, t, error > top_error);
        top_out = select(top_out, out, error > top_error);
        top_error = max(top_error, error);
    }
    if (has_any((above_line >= 1024u) | (above_lowest > 2u * BINADE_STEPS - lowest_steps(cubic)) |
                (clearance <= piece.margin * 16u) | (top_error >= min(limit, 2u * GAP)))) {
        return false;
    }
    uintN over_one = ((bytes >> 16u) & 255u) + (bytes >> 24u);
    ordinary->lanes += batch->vectors;
    ordinary->over_half += ((bytes >> 8u) & 255u) + over_one;
    ordinary->over_one += over_one;
    ordinary->over_three_halves += bytes >> 24u;
    keep_top(ordinary, splat_mask(true), top_error, top_t + cubic.middle, top_out);
    return true;
}

INLINE uintN count_cubic(Ordinary *ordinary, Batch *batch, Piece piece, Cubic cubic, uint limit)
{
    uint lowest = lowest_steps(cubic);
    // If the run may cross into a higher binade, a value near the top may be over it.
    uint highest = 2u * BINADE_STEPS - select(0u, 3u, cubic.may_cross);
    uintN others = splat(0u);
    ROLLED for (uint n = 0u; n < batch->vectors; n++) {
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
INLINE uintN count_rotation(BUFFERS, Ordinary *ordinary, Batch *batch, Piece piece, Run run,
                            uint limit, bool is_tangent)
{
    uintN others = splat(0u);
    uint at = piece.record + 8u * (batch->first - run.first);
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
INLINE uintN count_ordinary(BUFFERS, Item *item, Ordinary *ordinary, Batch *batch, Piece piece,
                            Run run, uint limit)
{
    uintN others = splat(0xffffffffu >> (32u - batch->vectors));
    // After a batch with no ordinary lane, it is quicker to judge the rest of the run one by one.
    if (WIDTH == 1u && batch->exceptions == lane_of(others, 0u)) {
        return others;
    }
    if (piece.kind == KIND_LINE) {
        if (size_of(as_int(piece.parameter)) < limit) {
            bool is_nan = !item->is_integer && is_nan_bits(piece.base) && piece.slope == 0u;
            others = count_line(ordinary, batch, piece, is_nan);
        }
        return others;
    }
    if (piece.kind == KIND_POLYNOMIAL) {
        // An exact cubic's errors may lie right on the edge of a bin, which needs `count_cubic`.
        if (batch->exceptions == 0u && !run.cubic.may_cross && piece.margin != 0u) {
            if (count_whole_cubic(ordinary, batch, piece, run.cubic, limit)) {
                return splat(0u);
            }
        }
        others = count_cubic(ordinary, batch, piece, run.cubic, limit);
    } else if (piece.kind == KIND_LIST) {
        // Only a list of exact results is likely to match throughout.
        if (batch->exceptions == 0u && piece.margin == 0u) {
            if (count_whole_list(buffers, ordinary, batch, piece, limit, item->is_integer)) {
                return splat(0u);
            }
        }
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
