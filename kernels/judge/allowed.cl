// What one set of limits allows for a lane, as analysis/check/judging does on the host.
//
// `at` is the position of a LIMITS record, of backends/verdict_protocol.py. Every uncertainty
// counts for the output if `is_lenient`, and against it otherwise.

#define FLOAT64_FRACTION_HIGH 0xfffffu
#define BITS_OF_ONE 0x3f800000u
// The smallest normal float16, the largest one, and the smallest subnormal one, as float32 bits.
#define HALF_SMALLEST_NORMAL 0x38800000u
#define HALF_LARGEST 0x477fe000u
#define HALF_SMALLEST 0x33800000u
// How far the host's residual may be off, in units.
#define HOST_MARGIN 512

// Where a lane's output lies, and the bounds on its residual. These are in halves of a unit, so
// that 1 and -1 can stand for a value that is only known to be above or below its reference.
typedef struct {
    bool is_outward;
    // Whether the host's float64 value shows its side of the reference, or the host asks the
    // oracle.
    bool host_knows_side;
    int lowest, highest;
} Position;

INLINE bool has(uint flags, uint flag)
{
    return (flags & flag) != 0u;
}

INLINE bool is_zero_wide(Wide a)
{
    return (wide_high(a) | wide_low(a)) == 0u;
}

INLINE Wide larger_wide(Wide a, Wide b)
{
    return select(a, b, wide_less(a, b));
}

// `side` is the segment's: the sign of the residual where the reference is the operand.
INLINE Position position_of(Lane lane, int side)
{
    uint size = lane.exact.ref & F32_MAGNITUDE_MASK;
    int margin = as_int(lane.exact.margin);
    Position found;
    found.is_outward =
        (lane.out ^ lane.exact.ref) < F32_SIGN && (lane.out & F32_MAGNITUDE_MASK) > size;
    found.lowest = 2 * (lane.exact.residual - margin);
    found.highest = 2 * (lane.exact.residual + margin);
    found.host_knows_side = lane.ulp == 1u || margin == 0 ||
                            size_of(lane.exact.residual) > as_uint(margin + HOST_MARGIN);
    int known = select(0, side, lane.exact.ref == lane.operand);
    // Where the gap changes, the residual's sign is exact.
    if ((size & F32_FRACTION_MASK) == 0u && size > BINADE_STEPS && lane.exact.can_measure) {
        known = lane.exact.residual;
    }
    if (known > 0) {
        found.lowest = max(found.lowest, 1);
        found.highest = max(found.highest, 1);
    } else if (known < 0) {
        found.lowest = min(found.lowest, -1);
        found.highest = min(found.highest, -1);
    } else if (size == 0u) {
        found.lowest = max(found.lowest, 0);
    }
    return found;
}

// The bits of a float64 in the limits, times 2^exponent.
INLINE Wide scaled_limit(BUFFERS, uint at, int exponent)
{
    Wide bits = wide(limits[at + 1u], limits[at]);
    return select(wide_add(bits, wide(as_uint(exponent) << 20u, 0u)), bits, is_zero_wide(bits));
}

// The largest of the distances from the exact value on the output's side, in units, as a float64.
INLINE Wide radius_of(BUFFERS, uint at, Exact exact, bool is_above, bool is_lenient)
{
    uint absolute = at + select(LIMITS_BELOW, LIMITS_ABOVE, is_above);
    Wide radius = larger_wide(scaled_limit(buffers, at + LIMITS_GAPS, 29),
                              scaled_limit(buffers, absolute, 179 - gap_field(exact)));
    uint high = limits[at + LIMITS_RELATIVE + 1u];
    if (high != 0u) {
        // The limit is cut to 31 bits. The host multiplies it by its own estimate of the value.
        uint fraction = 0x40000000u | ((high & FLOAT64_FRACTION_HIGH) << 10u) |
                        (limits[at + LIMITS_RELATIVE] >> 22u);
        Wide size = exact_units(exact);
        Wide slack = wide_of_int(as_int(exact.margin) + 2 * HOST_MARGIN);
        Wide product = wide_sub(wide_times(size, as_int(fraction)), slack);
        if (is_lenient) {
            product = wide_add(wide_add(product, wide_shift(size, 30)), wide_shift(slack, -1));
        }
        product = larger_wide(product, wide(0u, 0u));
        radius = larger_wide(radius, as_float64(product, as_int(high >> 20u) - 993));
    }
    return radius;
}

// The steps from zero to a float next to `halves` 2^scale halves of a unit of this field's gap.
INLINE uint steps_to(Wide halves, int scale, int field, bool rounds_up)
{
    int its_field = max(field + wide_highest_bit(halves) + scale - 53, 1);
    int shift = 30 + its_field - field - scale;
    uint steps = wide_low(wide_shift(halves, shift));
    if (rounds_up) {
        steps = 0u - wide_low(wide_shift(wide_sub(wide(0u, 0u), halves), shift));
    }
    steps = select(steps + (as_uint(its_field - 1) << FIELD_SHIFT), F32_INFINITY, its_field > 254);
    return select(steps, 0u, is_zero_wide(halves));
}

// The steps from the reference to the last float within a radius of the exact value.
INLINE uint steps_within(Exact exact, int residual, Wide radius, bool is_outward, bool is_lenient)
{
    // A radius that is far larger than the value is kept under 2^61, and the value is scaled to
    // match.
    int exponent = as_int(wide_high(radius) >> 20u) - 1075;
    int scale = max(exponent - 7, 0);
    Wide mantissa = wide((wide_high(radius) & FLOAT64_FRACTION_HIGH) | 0x100000u, wide_low(radius));
    Wide units = wide_shift(mantissa, scale - exponent);
    if (is_lenient) {
        units =
            wide_sub(wide(0u, 0u), wide_shift(wide_sub(wide(0u, 0u), mantissa), scale - exponent));
    }
    Wide value =
        wide_add(wide_shift(exact_units(exact), -1), wide_of_int(residual - 2 * exact.residual));
    Wide halves = wide_shift(units, -1);
    // Scaling rounds the value, and near zero there are floats between neighbouring units.
    if (scale > 0 || (!is_outward && wide_less(value, wide_shift(halves, -1)))) {
        halves = wide_add(halves, wide_of_int(select(-2, 2, is_lenient)));
    }
    value = wide_shift(value, scale);
    Wide end = select(wide_sub(value, halves), wide_add(value, halves), is_outward);
    bool is_opposite = as_int(wide_high(end)) < 0;
    uint steps = steps_to(wide_abs(end), scale, gap_field(exact), !is_outward && !is_opposite);
    uint size = exact.ref & F32_MAGNITUDE_MASK;
    if (is_outward) {
        return select(max(steps, size) - size, 0u, is_opposite);
    }
    return select(size - min(steps, size), size + steps, is_opposite);
}

// How many steps from its reference a lane may be, on its output's side. The reference is no NaN.
INLINE uint reach_of(BUFFERS, uint at, uint flags, Exact exact, Position position, bool is_lenient)
{
    uint size = exact.ref & F32_MAGNITUDE_MASK;
    if (!has(flags, ALLOWS_LIMITS_AT_ZEROS) && (size == 0u || size == F32_INFINITY)) {
        return 0u;
    }
    if (size == F32_INFINITY) {
        return limits[at + LIMITS_STEPS_FROM_INFINITY];
    }
    bool is_outward = position.is_outward;
    bool is_above = is_outward == (exact.ref < F32_SIGN);
    int residual = select(position.lowest, position.highest, is_outward == is_lenient);
    uint neighbours = select(ALLOWS_NEIGHBOUR_BELOW, ALLOWS_NEIGHBOUR_ABOVE, is_above) |
                      select(ALLOWS_NEIGHBOUR_INWARD, 0u, is_outward);
    bool has_neighbour = has(flags, neighbours) && select(0 - residual, residual, is_outward) > 0 &&
                         (is_lenient || position.host_knows_side);
    uint reach = max(limits[at + LIMITS_STEPS], select(0u, 1u, has_neighbour));
    Wide radius = radius_of(buffers, at, exact, is_above, is_lenient);
    if (!is_zero_wide(radius)) {
        uint steps = steps_within(exact, residual, radius, is_outward, is_lenient);
        reach = max(reach, steps);
        // The range may reach FLT_MAX on either side of zero.
        uint to_largest = select(F32_INFINITY - 1u + size, F32_INFINITY - 1u - size, is_outward);
        if (has(flags, ALLOWS_EARLY_OVERFLOW) && steps >= to_largest) {
            reach = max(reach, to_largest + 1u);
        }
    }
    return reach;
}

// Whether the record's fixed range, or its flag for NaNs, allows an output.
INLINE bool is_listed(BUFFERS, uint at, uint out)
{
    uint place = select(out | F32_SIGN, ~out, out >= F32_SIGN);
    return (limits[at + LIMITS_FIRST_PLACE] <= place && place <= limits[at + LIMITS_LAST_PLACE]) ||
           (has(limits[at + LIMITS_ALLOWS], ALLOWS_ANY_NAN) && is_nan_bits(out));
}

// The size of the float16 next to a finite operand, as float32 bits.
INLINE uint half_next_to(uint operand, bool is_outward)
{
    uint size = operand & F32_MAGNITUDE_MASK;
    if (size < HALF_SMALLEST) {
        return select(0u, HALF_SMALLEST, is_outward);
    }
    uint field = min(size, HALF_SMALLEST_NORMAL) >> FIELD_SHIFT;
    uint dropped = (0x2000u << ((HALF_SMALLEST_NORMAL >> FIELD_SHIFT) - field)) - 1u;
    uint kept = (size + select(0u, dropped, is_outward)) & ~dropped;
    return select(kept, select(HALF_LARGEST, F32_INFINITY, is_outward), kept > HALF_LARGEST);
}

// Whether an output is a finite operand, rounded up or down to a whole number.
INLINE bool is_whole_neighbour(uint operand, uint out)
{
    uint size = operand & F32_MAGNITUDE_MASK;
    if (size < BITS_OF_ONE) {
        return (out & F32_MAGNITUDE_MASK) == 0u || out == ((operand & F32_SIGN) | BITS_OF_ONE);
    }
    uint dropped = F32_FRACTION_MASK >> min((size - BITS_OF_ONE) >> FIELD_SHIFT, FIELD_SHIFT);
    return out == (operand & ~dropped) || out == ((operand + dropped) & ~dropped);
}

// Whether a zero output, which is not within `reach`, is explained by flushing the result.
INLINE bool is_flushed_result(Exact exact, Position position, uint flags, uint reach,
                              bool is_lenient)
{
    uint size = exact.ref & F32_MAGNITUDE_MASK;
    if (size == 0u) {
        bool is_tiny = select(position.lowest - 2 * HOST_MARGIN, position.highest, is_lenient) > 0;
        return is_tiny && has(flags, ALLOWS_LIMITS_AT_ZEROS);
    }
    // The host does not settle the end of the range exactly here, so it may be a step off.
    uint lowest = size - min(reach, size);
    return size < BINADE_STEPS || lowest + select(2u, 0u, is_lenient) <= BINADE_STEPS;
}
