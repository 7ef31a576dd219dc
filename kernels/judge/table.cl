// Reading a table: finding an operand's piece, and evaluating lines, lists and polynomials.
//
// An exact value is counted in gaps of its own binade, where it lies between 2^23 and 2^24 unless
// it is subnormal. A unit is 2^-29 of a gap, as in a residual.

#define HALF_GAP (GAP / 2u)
#define GAP_BITS 29u
#define FIELD_SHIFT OUT_FRACTION_WIDTH
#define BINADE_STEPS OUT_SMALLEST_NORMAL_BITS
// The margin of an error that is accurate to 1e-6 of a gap.
#define ACCURATE_MARGIN 536u

// PIECE in backends/sweep_protocol.py says what the fields mean.
typedef struct {
    uint kind, record, base, slope, parameter, margin, lowest_field, highest_field;
    bool is_settled;
} Piece;

// A vector of exact values. Each is within 1.5 gaps of the float `binade + steps`, and `fraction`
// is the low 32 bits of its size in units. A line or a list instead has its references in `steps`,
// and its residuals in `fraction`.
typedef struct {
    uintN binade, steps, fraction, margin;
} Estimate;

// A polynomial on one run of operands, as a cubic in t = operand - middle. |t| is at most 2^shift.
typedef struct {
    uint middle, shift, binade;
    // The line, in whole gaps. The slope's fraction has 16 bits.
    uint steps, whole_slope;
    int slope_fraction;
    // The line again, as its low 32 bits in units.
    uint start, slope;
    // The rest. The coefficient of t^n is in units of 2^-(n shift), and for n < 3 has `shift` more
    // bits and a half for rounding.
    int c1, c2, c3;
    // Whether some values may lie in a higher binade.
    bool may_cross;
} Cubic;

INLINE Piece piece_at(BUFFERS, uint operand)
{
    uint at = table[TABLE_INDEX + operand / SLICE_LANES];
    while (table[at + PIECE_LAST] < operand) {
        at += PIECE_WORDS;
    }
    Piece piece;
    piece.kind = table[at + PIECE_KIND];
    piece.record = table[at + PIECE_RECORD];
    piece.base = table[at + PIECE_BASE];
    piece.slope = table[at + PIECE_SLOPE];
    piece.parameter = table[at + PIECE_PARAMETER];
    piece.margin = table[at + PIECE_MARGIN];
    piece.lowest_field = table[at + PIECE_LOWEST_FIELD];
    piece.highest_field = table[at + PIECE_HIGHEST_FIELD];
    piece.is_settled = table[at + PIECE_IS_SETTLED] != 0u;
    return piece;
}

// The position of the highest bit that is set in a number that is not negative. It is 0 for 0.
INLINE int wide_highest_bit(Wide a)
{
    bool is_high = wide_high(a) != 0u;
    return as_int(highest_bit(select(wide_low(a) | 1u, wide_high(a), is_high))) +
           select(0, 32, is_high);
}

// floor(a / 2^count), for any count above -64.
INLINE Wide wide_shift(Wide a, int count)
{
    return wide_right(wide_left(a, as_uint(max(-count, 0))), as_uint(max(count, 0)));
}

INLINE Wide wide_abs(Wide a)
{
    return select(a, wide_sub(wide(0u, 0u), a), as_int(wide_high(a)) < 0);
}

INLINE Estimate on_line(Piece piece, uintN operands)
{
    Estimate found;
    found.binade = splat(0u);
    found.steps = piece.base + piece.slope * operands;
    found.fraction = splat(piece.parameter);
    found.margin = splat(piece.margin);
    return found;
}

// A list's record has the references of one period, and then their residuals. This gives the vector
// that starts `later` lanes after an operand, in the same stretch.
INLINE Estimate on_list(BUFFERS, Piece piece, uint operand, uint later)
{
    uint period = 1u << piece.parameter;
    uint at = piece.record + (operand & (period - 1u)) + later;
    Estimate found;
    found.binade = splat(0u);
    found.steps = load_table(at) + (piece.base + (operand >> piece.parameter) * piece.slope);
    found.fraction = load_table(at + period);
    found.margin = splat(piece.margin);
    return found;
}

// A polynomial's record is its middle operand, the logarithm of half its length, the number of its
// coefficients, and those from the highest down. Its variable goes from -1 to 1.
INLINE uint cubic_lanes(Piece piece)
{
    return 2u << piece.parameter;
}

// The coefficients are in 2^-37 of the highest field's gap, so that field's values have bit 60 set.
INLINE uint field_of(Piece piece, Wide value)
{
    int highest = as_int(piece.highest_field);
    int field = select(highest + wide_highest_bit(value) - 60, 0, as_int(wide_high(value)) < 0);
    return as_uint(min(max(field, as_int(piece.lowest_field)), highest));
}

// The first four terms of the polynomial about the middle of the run that begins at `first`.
//
// With the roundings in `on_cubic`, the cubic is within 4.5 units of those terms: 1 each for
// `start` and `c3`, 1/4 each for `c1` and `c2`, and 1/2 for each shift.
// sweeps/tables/polynomials.py bounds the rest of the error, and makes sure that nothing overflows.
INLINE Cubic cubic_from(BUFFERS, Piece piece, uint first)
{
    Cubic cubic;
    uint size_log = table[piece.record + 1u];
    cubic.shift = piece.parameter;
    cubic.middle = first + (1u << cubic.shift);
    int u = as_int((cubic.middle - table[piece.record]) << (31u - size_log));
    Wide b0 = wide(0u, 0u);
    Wide b1 = b0;
    Wide b2 = b0;
    Wide b3 = b0;
    uint end = piece.record + 3u + 2u * table[piece.record + 2u];
    ROLLED for (uint at = piece.record + 3u; at < end; at += 2u) {
        b3 = wide_add(wide_times(b3, u), b2);
        b2 = wide_add(wide_times(b2, u), b1);
        b1 = wide_add(wide_times(b1, u), b0);
        b0 = wide_add(wide_times(b0, u), wide(table[at + 1u], table[at]));
    }

    // The cubic is counted in the gaps of its lowest value. It leaves its tangent by under a gap.
    int k = as_int(cubic.shift);
    int narrower = as_int(size_log) - k;
    Wide reach = wide_add(wide_right(wide_abs(b1), as_uint(narrower)), wide_right(b0, 22u));
    uint field = field_of(piece, wide_sub(b0, reach));
    cubic.may_cross = field_of(piece, wide_add(b0, reach)) != field;
    cubic.binade = piece.base + ((field - 1u) << FIELD_SHIFT);

    int to_units = 8 - as_int(piece.highest_field - field);
    int per_operand = to_units + as_int(size_log);
    int rounding = as_int(1u << (cubic.shift - 1u));
    cubic.steps = wide_low(wide_shift(b0, to_units + 29)) + 1u;
    cubic.whole_slope = wide_low(wide_shift(b1, per_operand + 29));
    cubic.start = wide_low(wide_shift(b0, to_units));
    cubic.slope = wide_low(wide_shift(b1, per_operand));
    cubic.slope_fraction = as_int((cubic.slope >> 13u) & 0xffffu);
    uint left_over = wide_low(wide_shift(b1, per_operand - 2 * k));
    cubic.c1 = as_int(left_over & ((1u << (2u * cubic.shift)) - 1u)) + rounding;
    cubic.c2 = as_int(wide_low(wide_shift(b2, to_units + 2 * narrower - k))) + rounding;
    cubic.c3 = as_int(wide_low(wide_shift(b3, to_units + 3 * narrower)));
    return cubic;
}

INLINE Estimate on_cubic(Piece piece, Cubic cubic, uintN operands)
{
    intN t = as_intN(operands - cubic.middle);
    intN curve = (cubic.c3 * t + cubic.c2) >> cubic.shift;
    curve = (curve * t + cubic.c1) >> cubic.shift;
    curve = (curve * t + as_int(1u << (cubic.shift - 1u))) >> cubic.shift;
    Estimate found;
    found.binade = splat(cubic.binade);
    found.steps =
        cubic.steps + cubic.whole_slope * as_uintN(t) + as_uintN((cubic.slope_fraction * t) >> 16u);
    found.fraction = cubic.start + cubic.slope * as_uintN(t) + as_uintN(curve);
    found.margin = splat(piece.margin);
    return found;
}
