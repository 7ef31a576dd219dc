// A lane's verdict under a profile, from the limits that were proven for its segment.
//
// A lane is judged twice: strictly by its segment's inner limits, and leniently by the outer ones.
// The true verdict lies between the two. If they differ, the lane is left to the host.

#define PASSES 0u
#define PASSES_IF_FLUSHED 1u
#define IS_UNJUDGED 2u
#define VIOLATES 3u
#define IS_DOUBTFUL 4u

// The high word of the float64 4096. An allowed lane with a larger error is badly wrong.
#define BADLY_WRONG_HIGH 0x40b00000u

// Adding the first of these to a float64's high word doubles it. The second is more than a margin
// can change the high word of an error of half a gap or more.
#define HIGH_WORD_DOUBLES 0x100000
#define HIGH_WORD_DOUBT 16

// The limits of one stretch of operands.
typedef struct {
    // The position of its segment's record. It is 0 in a search, whose verdicts are not made here.
    uint at;
    // The status of all its ordinary lanes.
    uint status;
} Limits;

typedef struct {
    uint verdict, unused;
    // At least the steps by which the output is outside the allowed range.
    Wide beyond;
} Ruling;

INLINE uint status_for(BUFFERS, uint at, uint ref)
{
    uint size = ref & F32_MAGNITUDE_MASK;
    uint kind = select(SEGMENT_IF_INFINITE, SEGMENT_IF_NAN, size > F32_INFINITY);
    return limits[at + select(kind, SEGMENT_IF_FINITE, size < F32_INFINITY)];
}

INLINE Limits limits_at(BUFFERS, Item *item, Piece piece, uint operand)
{
    Limits stretch = ZERO(Limits);
    if (item->is_search) {
        return stretch;
    }
    uint low = limits[HEAD_INDEX + operand / BLOCK_LANES];
    uint high = limits[HEAD_INDEX + operand / BLOCK_LANES + 1u];
    ROLLED while (low < high) {
        uint middle = (low + high + 1u) / 2u;
        if (limits[HEAD_WORDS + middle * SEGMENT_WORDS + SEGMENT_START] <= operand) {
            low = middle;
        } else {
            high = middle - 1u;
        }
    }
    stretch.at = HEAD_WORDS + low * SEGMENT_WORDS;
    stretch.status = limits[stretch.at + SEGMENT_STATUS];
    // The ordinary lanes of a list or a rotation all have finite references.
    if (piece.kind == KIND_LIST || piece.kind == KIND_ROTATION) {
        stretch.status = limits[stretch.at + SEGMENT_IF_FINITE];
    }
    return stretch;
}

// A lane may be ordinary if its error, in units, is under this. `margin` bounds the error's own
// error. HALF_GAP + 1 admits only outputs that equal their references, or are NaNs like them.
INLINE uint ordinary_limit(BUFFERS, Limits stretch, uint margin)
{
    if (stretch.at == 0u) {
        return 0xffffffffu;
    }
    uint sure = limits[stretch.at + SEGMENT_SURE_ERROR];
    uint limit = select(max(sure - min(margin, sure), HALF_GAP + 1u), 0u, sure == 0u);
    uint otherwise = select(0u, 0xffffffffu, stretch.status == STATUS_UNJUDGED);
    return select(otherwise, limit, stretch.status == STATUS_JUDGED);
}

// Whether lanes of this stretch have one verdict if they have the same reference and output, and
// neither of those is their operand.
INLINE bool ignores_operands(BUFFERS, Limits stretch)
{
    return stretch.at == 0u || stretch.status == STATUS_UNJUDGED ||
           (stretch.status == STATUS_JUDGED && limits[stretch.at + SEGMENT_IS_SIMPLE] != 0u);
}

// Count the verdicts of a stretch's ordinary lanes, of which `unequal` lack their reference's bits.
INLINE void count_ordinary_verdicts(BUFFERS, Limits stretch, uintN lanes, uintN unequal)
{
    if (stretch.status == STATUS_UNJUDGED) {
        add_if_any(buffers, COUNT_UNJUDGED, sum_of(lanes));
    } else if (stretch.at != 0u && limits[HEAD_COUNTS_OBSERVATIONS] != 0u) {
        add_if_any(buffers, COUNT_OBSERVATIONS, sum_of(unequal));
    }
}

// The verdict if a subnormal operand is taken as +0, or else as -0.
INLINE uint verdict_at_zeros(BUFFERS, uint out, bool is_lenient)
{
    uint verdict = VIOLATES;
    for (uint at = HEAD_ZEROS; at < HEAD_INDEX; at += SEGMENT_WORDS) {
        uint status = limits[at + SEGMENT_STATUS];
        if (verdict == VIOLATES && status != STATUS_JUDGED) {
            verdict = select(IS_DOUBTFUL, IS_UNJUDGED, status == STATUS_UNJUDGED);
        }
        uint its_limits = at + select(SEGMENT_INNER, SEGMENT_OUTER, is_lenient);
        if (verdict == VIOLATES && is_listed(buffers, its_limits, out)) {
            verdict = PASSES_IF_FLUSHED;
        }
    }
    return verdict;
}

INLINE Ruling ruling_on(BUFFERS, Item *item, Limits stretch, Lane lane, bool is_lenient)
{
    uint at = stretch.at + select(SEGMENT_INNER, SEGMENT_OUTER, is_lenient);
    uint flags = limits[at + LIMITS_ALLOWS];
    uint ref = lane.exact.ref;
    uint size = ref & F32_MAGNITUDE_MASK;
    uint out_size = lane.out & F32_MAGNITUDE_MASK;
    bool is_nan = !item->is_integer && size > F32_INFINITY;
    bool may_flush = (ref != F32_SIGN || has(flags, ALLOWS_FLUSHING_AT_MINUS_ZERO)) &&
                     (!is_nan || has(flags, ALLOWS_FLUSHING_AT_NAN));
    uint if_free =
        select(0u, ALLOWS_OTHER_ZERO_UNLESS_PRESCRIBED, has(flags, ALLOWS_LIMITS_AT_ZEROS));
    bool allows_other_zero = has(flags, ALLOWS_OTHER_ZERO | if_free);
    bool is_in_range = lane.out == ref || (is_nan && lane.is_comparable) ||
                       ((size | out_size) == 0u && allows_other_zero);
    uint if_tiny = select(0u, ALLOWS_FLUSHED_HALF, size - 1u < HALF_SMALLEST_NORMAL - 1u);
    bool is_flushed = out_size == 0u && has(flags, ALLOWS_FLUSHED_ZERO | if_tiny);
    Ruling ruling;
    ruling.beyond = wide(0u, 0u);
    if (!item->is_integer && !is_nan && lane.is_comparable && !is_in_range) {
        Position position = position_of(lane, as_int(limits[stretch.at + SEGMENT_SIDE]));
        uint reach = reach_of(buffers, at, flags, lane.exact, position, is_lenient);
        is_in_range = lane.ulp != 0u && lane.ulp <= reach;
        ruling.beyond = wide(0u, lane.ulp - min(reach, lane.ulp));
        is_flushed =
            is_flushed || (out_size == 0u && may_flush && has(flags, ALLOWS_FLUSHED_RESULT) &&
                           is_flushed_result(lane.exact, position, flags, reach, is_lenient));
    }
    bool passes =
        (is_in_range && has(flags, ALLOWS_REFERENCE)) || is_listed(buffers, at, lane.out) ||
        (lane.out == lane.operand && has(flags, ALLOWS_OPERAND)) ||
        (has(flags, ALLOWS_WHOLE_NEIGHBOUR) && is_whole_neighbour(lane.operand, lane.out));
    if (has(flags, ALLOWS_HALF_INWARD)) {
        uint inward = half_next_to(lane.operand, false);
        uint outward = half_next_to(lane.operand, has(flags, ALLOWS_HALF_OUTWARD));
        bool has_sign = (lane.out ^ lane.operand) < F32_SIGN;
        bool has_size = out_size == inward || out_size == outward;
        passes = passes || (has_size && (has_sign || (out_size == 0u && allows_other_zero)));
        Wide steps = wide_of_int(select(0 - as_int(out_size), as_int(out_size), has_sign));
        ruling.beyond =
            larger_wide(wide_sub(wide(0u, inward), steps), wide_sub(steps, wide(0u, outward)));
    }

    ruling.verdict = select(select(VIOLATES, PASSES_IF_FLUSHED, is_flushed), PASSES, passes);
    if (ruling.verdict == VIOLATES && may_flush && has(flags, ALLOWS_FLUSHED_OPERAND)) {
        ruling.verdict = verdict_at_zeros(buffers, lane.out, is_lenient);
    }
    if (ruling.verdict == VIOLATES && has(flags, ALLOWS_EXCUSE)) {
        ruling.verdict = IS_UNJUDGED;
    }
    return ruling;
}

// The high word of a radius on one side, in gaps. A radius of 0 gives one far under half a gap.
INLINE int rough_radius(BUFFERS, uint at, int field, bool is_above)
{
    int absolute = as_int(limits[at + select(LIMITS_BELOW, LIMITS_ABOVE, is_above) + 1u]);
    return max(as_int(limits[at + LIMITS_GAPS + 1u]), absolute + (150 - field) * HIGH_WORD_DOUBLES);
}

// The verdict in a simple segment, if the lane's error is clearly on one side of the limits. This
// is a shortcut for `ruling_on`, which takes several times as long.
INLINE uint clear_verdict(BUFFERS, Limits stretch, Lane lane)
{
    uint ref = lane.exact.ref;
    if (!lane.is_comparable) {
        return VIOLATES;
    }
    if (!is_plain(ref) || lane.exact.margin > ACCURATE_MARGIN) {
        return IS_DOUBTFUL;
    }
    uint size = ref & F32_MAGNITUDE_MASK;
    uint out_size = lane.out & F32_MAGNITUDE_MASK;
    bool is_above = ((lane.out ^ ref) < F32_SIGN && out_size > size) == (ref < F32_SIGN);
    int field = gap_field(lane.exact);
    int error = as_int(wide_high(lane.error));
    uint inner = stretch.at + SEGMENT_INNER;
    if (lane.ulp <= limits[inner + LIMITS_STEPS] ||
        error + HIGH_WORD_DOUBT < rough_radius(buffers, inner, field, is_above)) {
        return PASSES;
    }
    uint outer = stretch.at + SEGMENT_OUTER;
    uint steps = max(limits[outer + LIMITS_STEPS], 1u);
    int excess = error - HIGH_WORD_DOUBT - rough_radius(buffers, outer, field, is_above);
    // A zero is no flushed result if the range ends above half the value, well clear of the
    // subnormals.
    bool may_be_flushed = out_size == 0u && (excess <= HIGH_WORD_DOUBLES ||
                                             size - min(steps, size) < 4u * BINADE_STEPS);
    bool is_outside = excess > 0 && lane.ulp > steps;
    return select(IS_DOUBTFUL, VIOLATES, is_outside && out_size != F32_INFINITY && !may_be_flushed);
}

INLINE Ruling proven_ruling(BUFFERS, Item *item, Limits stretch, Lane lane)
{
    uint status = status_for(buffers, stretch.at, lane.exact.ref);
    Ruling ruling;
    ruling.verdict = select(IS_DOUBTFUL, IS_UNJUDGED, status == STATUS_UNJUDGED);
    ruling.beyond = wide(0u, 0u);
    if (status != STATUS_JUDGED) {
        return ruling;
    }
    if (limits[stretch.at + SEGMENT_IS_SIMPLE] != 0u) {
        ruling.verdict = clear_verdict(buffers, stretch, lane);
    }
    if (ruling.verdict == VIOLATES && lane.is_comparable) {
        uint at = stretch.at + SEGMENT_INNER;
        Position position = position_of(lane, as_int(limits[stretch.at + SEGMENT_SIDE]));
        uint reach = reach_of(buffers, at, limits[at + LIMITS_ALLOWS], lane.exact, position, false);
        ruling.beyond = wide(0u, lane.ulp - reach);
    }
    // This is a loop so that the device holds one copy of `ruling_on`.
    uint turns = select(0u, 2u, ruling.verdict == IS_DOUBTFUL);
    ROLLED for (uint turn = 0u; turn < turns && ruling.verdict != PASSES; turn++) {
        Ruling found = ruling_on(buffers, item, stretch, lane, turn == 1u);
        if (turn == 0u) {
            ruling = found;
        } else if (found.verdict != ruling.verdict) {
            ruling.verdict = IS_DOUBTFUL;
        }
    }
    return ruling;
}

// Count a lane's verdict and offer its picks. If it is in doubt, do neither and return false.
// A pick's rank says whether the lane is incomparable. Its size is an upper bound.
INLINE bool count_verdict(BUFFERS, Item *item, Limits stretch, Lane lane)
{
    if (stretch.at == 0u) {
        return true;
    }
    Ruling ruling = proven_ruling(buffers, item, stretch, lane);
    uint rank = select(1u, 0u, lane.is_comparable);
    if (ruling.verdict == IS_DOUBTFUL) {
        return false;
    }
    if (ruling.verdict == VIOLATES) {
        count_in(buffers, item, COUNT_VIOLATIONS);
        Wide size = as_float64(wide_add(ruling.beyond, wide(0u, DISTANCE_BIAS)), 29);
        Pick pick =
            pick_of(rank, select(wide(0u, 0u), size, lane.is_comparable), lane.offset, lane.out);
        item->violation = offered(item, item->violation, pick);
        return true;
    }
    if (ruling.verdict == PASSES_IF_FLUSHED) {
        count_in(buffers, item, COUNT_FLUSHED);
        return true;
    }

    // Near 4096, a unit is 2^11 steps of a float64.
    Wide excess = wide_sub(lane.error, wide(BADLY_WRONG_HIGH, 0u));
    Wide doubt = wide_shift(wide_of_int(as_int(lane.exact.margin) + HOST_MARGIN), -12);
    if (lane.exact.margin != 0u && wide_less(wide_abs(excess), doubt)) {
        return false;
    }
    if (ruling.verdict == IS_UNJUDGED) {
        count_in(buffers, item, COUNT_UNJUDGED);
    } else if (lane.out != lane.exact.ref && limits[HEAD_COUNTS_OBSERVATIONS] != 0u) {
        count_in(buffers, item, COUNT_OBSERVATIONS);
    }
    if (!lane.is_comparable || wide_less(wide(0u, 0u), excess)) {
        count_in(buffers, item, COUNT_BADLY_WRONG);
        Wide size = lane.error;
        if (lane.is_comparable && lane.exact.margin != 0u) {
            int exponent = as_int(wide_high(size) >> 20u) - 1023;
            Wide slack = wide_shift(wide(0u, lane.exact.margin + USUAL_MARGIN), exponent - 23);
            size = wide_add(wide_add(size, slack), wide(0u, 1u));
        }
        Pick pick = pick_of(rank, size, lane.offset, lane.out);
        item->badly_wrong = offered(item, item->badly_wrong, pick);
    }
    return true;
}
