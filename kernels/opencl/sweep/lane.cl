// Judging one lane in full, as floats/distance.py does on the host, and adding it to the counts.

#ifndef SIDE
#define SIDE(power, a, b) UNKNOWN
#endif

#define UNITS 0x1p29 // One gap between floats, in the units of a residual.
#define GAP_BIAS (F32_MAX_EXPONENT + F32_FRACTION_WIDTH) // A gap is 2^(exponent field - GAP_BIAS).
#define NO_LANE 0xffffffffu

#if GROUP == 1
#define ADD(counts, index, amount) (counts)[index] += (amount)
#else
#define ADD(counts, index, amount) atomic_add((counts) + (index), (amount))
#endif

// The lanes that the device picks for the report: the one with the most ulp, the one with the
// largest error, and the first incomparable one. A negative error means that there is no such lane.
typedef struct {
    double worst_error, largest_error;
    uint worst_ulp, worst_offset, worst_out;
    uint largest_offset, largest_out;
    uint incomparable_offset, incomparable_out;
    uint unused;
} WorstLanes;

// One work-item's inputs and running totals.
typedef struct {
    global const Block *block;
    global uint2 *deferred;
    local uint *counts;
    uint slot, margin;
    ulong total_ulp;
    WorstLanes worst;
} Item;

WorstLanes no_worst(void)
{
    WorstLanes worst = {-1.0, -1.0, 0, NO_LANE, 0, NO_LANE, 0, NO_LANE, 0, 0};
    return worst;
}

// Ties go to the smaller offset, which has the smaller operand bits.
void merge(WorstLanes *into, WorstLanes from)
{
    if (from.worst_ulp != into->worst_ulp       ? from.worst_ulp > into->worst_ulp
        : from.worst_error != into->worst_error ? from.worst_error > into->worst_error
                                                : from.worst_offset < into->worst_offset) {
        into->worst_ulp = from.worst_ulp;
        into->worst_error = from.worst_error;
        into->worst_offset = from.worst_offset;
        into->worst_out = from.worst_out;
    }
    if (from.largest_error != into->largest_error ? from.largest_error > into->largest_error
                                                  : from.largest_offset < into->largest_offset) {
        into->largest_error = from.largest_error;
        into->largest_offset = from.largest_offset;
        into->largest_out = from.largest_out;
    }
    if (from.incomparable_offset < into->incomparable_offset) {
        into->incomparable_offset = from.incomparable_offset;
        into->incomparable_out = from.incomparable_out;
    }
}

void consider_lane(WorstLanes *worst, uint offset, uint out, uint ulp, double error)
{
    WorstLanes lane = {error, error, ulp, offset, out, offset, out, NO_LANE, 0, 0};
    merge(worst, lane);
}

// Leave a lane to the host. The first entry counts all such lanes, even those that do not fit.
void defer(Item *item, uint offset, uint out)
{
    uint place = atomic_inc((global uint *)item->deferred);
    if (place < DEFERRED_LANES)
        item->deferred[1 + place] = make_uint2(item->slot * BLOCK_LANES + offset, out);
}

bool is_nan_bits(uint bits)
{
    return (bits & F32_MAGNITUDE_MASK) > F32_INFINITY;
}

bool is_subnormal_bits(uint bits)
{
    return (bits & F32_MAGNITUDE_MASK) - 1u < F32_SMALLEST_NORMAL_BITS - 1u;
}

uint canonical(uint bits)
{
    return is_nan_bits(bits) ? F32_QUIET_NAN : (bits & F32_MAGNITUDE_MASK) ? bits : 0u;
}

// The value of bits that are not a NaN. An infinity counts as 2^128.
double finite_value(uint bits)
{
    int exponent = (bits >> F32_FRACTION_WIDTH) & 255;
    int mantissa = (bits & F32_FRACTION_MASK) | (exponent ? F32_SMALLEST_NORMAL_BITS : 0u);
    return ((bits & F32_SIGN) ? -mantissa : mantissa) * two_to(max(exponent, 1) - GAP_BIAS);
}

// Round to float32, with no float32 arithmetic, which the device might flush.
uint round_to_float32(double value, int *residual)
{
    *residual = 0;
    ulong magnitude = as_ulong(value) & 0x7fffffffffffffffUL;
    if (magnitude > 0x7ff0000000000000UL)
        return F32_QUIET_NAN;
    magnitude = min(magnitude, as_ulong(0x1p128));
    int exponent = max((int)(magnitude >> 52) - 1023, F32_MIN_EXPONENT);
    double gaps = as_double(magnitude) * two_to(F32_FRACTION_WIDTH - exponent);
    double whole = (gaps + 0x1p52) - 0x1p52;
    *residual = (int)((gaps - whole) * UNITS);
    return ((uint)(as_ulong(value) >> 32) & F32_SIGN) |
           (((exponent - F32_MIN_EXPONENT) << F32_FRACTION_WIDTH) + (uint)whole);
}

double side_of(uint ref, uint a, uint b)
{
    // Infinities and NaNs keep their meaning here, and subnormals their sign.
    double x = (a & F32_INFINITY) == F32_INFINITY ? as_float(a) : finite_value(a);
    double y = (b & F32_INFINITY) == F32_INFINITY ? as_float(b) : finite_value(b);
    double power = finite_value(ref & F32_MAGNITUDE_MASK);
    return SIDE(power, x, y);
}

// Set the reference and its residual. Returns false if the float64 result is too near a boundary.
bool decide(Item *item, uint4 operands, uint out, double exact_value, uint *ref, int *residual)
{
    global const Block *block = item->block;
    if (block->trivial) {
        *ref = (operands.x & block->ref_mask) | block->ref_bits;
        *residual = block->residual;
    } else {
        *ref = round_to_float32(exact_value, residual);
    }
    if (item->margin == 0 || (block->trivial && !block->ref_mask))
        return true;
    if (abs(*residual) >= (1u << 28) - item->margin)
        return false;
    // Which side of a power of two the result is on matters only to an output that is wrong.
    bool is_power = !(*ref & F32_FRACTION_MASK) &&
                    (*ref & F32_MAGNITUDE_MASK) - 1u < F32_INFINITY - 1u;
    if (!is_power || abs(*residual) > item->margin || out == *ref)
        return true;
    double side = side_of(*ref, operands.x, operands.y);
    if (isnan(side))
        return false;
    *residual = max(*residual * (int)side, 1) * (int)side;
    return true;
}

uint classify(Item *item, uint a, uint out, uint ref, int residual)
{
    if (out == ref)
        return CLASS_SAME;
    if (canonical(out) == canonical(ref))
        return is_nan_bits(ref) ? CLASS_NAN_BITS : CLASS_ZERO_SIGN;
    bool tiny = is_subnormal_bits(ref) ||
                ((ref & F32_MAGNITUDE_MASK) == F32_SMALLEST_NORMAL_BITS && residual < 0);
    if (tiny && canonical(out) == 0u)
        return CLASS_FLUSHED;
    if (FLOAT_OPERANDS && is_subnormal_bits(a) && canonical(out) == item->block->flushed)
        return CLASS_FLUSHED;
    if (is_nan_bits(out) || is_nan_bits(ref))
        return CLASS_NAN_VS_NUMBER;
    bool infinite = (out & F32_MAGNITUDE_MASK) == F32_INFINITY ||
                    (ref & F32_MAGNITUDE_MASK) == F32_INFINITY;
    return infinite ? CLASS_INFINITE : CLASS_VALUE;
}

// Bin n holds the errors up to 2^(n - 1), and the last bin all the rest.
uint histogram_bin(double error)
{
    return clamp((int)((as_long(error) - 1) >> 52) - 1021, 0, BINS - 1);
}

// When a block is run again, lanes that almost tie with one of its worst lanes go to the host.
bool is_watched(Item *item, double error)
{
    double slack = 4 * item->margin / UNITS + error * 0x1p-48;
    bool near = false;
    if (error >= 0x1p55) // The residual is then lost in rounding, here as on the host.
        return false;
    for (int lead = 0; lead < 2; lead++) {
        double watched = as_double(item->block->watch[lead]);
        near |= watched >= 0.0 && fabs(error - watched) <= slack;
    }
    return near;
}

// For an integer kernel, `exact_value` is the expected output bits as a number.
void judge_lane(Item *item, uint offset, uint4 operands, uint out, double exact_value)
{
    uint ulp = 0;
    double error = 0.0;
#if INTEGER
    ulp = out != (uint)exact_value;
    ADD(item->counts, ulp ? CLASS_VALUE : CLASS_SAME, 1u);
#else
    uint ref;
    int residual;
    bool decided = decide(item, operands, out, exact_value, &ref, &residual);
    // With several operands, only the oracle knows all that flushing could explain.
    bool may_flush = ARITY > 1 && canonical(out) != canonical(ref) &&
                     (is_subnormal_bits(operands.x) || is_subnormal_bits(operands.y) ||
                      (ARITY > 2 && is_subnormal_bits(operands.z)));
    if (!decided || may_flush) {
        defer(item, offset, out);
        return;
    }
    ADD(item->counts, classify(item, operands.x, out, ref, residual), 1u);
    if (is_nan_bits(out) != is_nan_bits(ref)) {
        ADD(item->counts, COUNT_INCOMPARABLE, 1u);
        if (offset < item->worst.incomparable_offset) {
            item->worst.incomparable_offset = offset;
            item->worst.incomparable_out = out;
        }
        return;
    }
    if (!is_nan_bits(ref)) {
        uint ours = out & F32_MAGNITUDE_MASK, right = ref & F32_MAGNITUDE_MASK;
        ulp = ((out ^ ref) & F32_SIGN) ? ours + right : abs_diff(ours, right);
        int below = (int)right - (residual <= 0);
        double apart = finite_value(out ^ (ref & F32_SIGN)) - finite_value(right);
        error = fabs(apart * two_to(GAP_BIAS - max(below >> F32_FRACTION_WIDTH, 1)) -
                     residual / UNITS);
    }
    if (is_watched(item, error))
        defer(item, offset, out);
#endif
    ADD(item->counts, COUNT_HISTOGRAM + histogram_bin(error), 1u);
    if (ulp)
        ADD(item->counts, COUNT_DIVERGED, 1u);
    item->total_ulp += ulp;
    consider_lane(&item->worst, offset, out, ulp, error);
}
