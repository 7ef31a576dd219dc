// sin, cos and tan of large operands, by adding angles whose sines and cosines are in the table.
//
// An operand is m 2^e, and each byte of m picks an angle from its own row of the table. The sum of
// the two high angles is computed once for 256 operands. A sine or a cosine is four signed limbs of
// 15 bits, of which the last counts 2^-59, so every product fits in 32 bits.
//
// A stored value is within 2^-60. A sum of two products loses at most 10.1 times that, in the limbs
// that it leaves out, and passes on 1.42 times the errors of its factors. So the high angle is
// within 13 2^-60, and the whole angle within 30 2^-60, which is under 2^-55.

#define ROTATION_LANES 256u
#define ROW_WORDS (8u * ROTATION_LANES)
// The functions, as a piece's parameter gives them. Its record is the row of the lowest byte.
#define SINE 0u
#define COSINE 1u
#define TANGENT 2u

typedef struct {
    Limbs sine, cosine;
} Angle;

// A signed number in units of 2^-62.
typedef struct {
    intN high;
    uintN low;
} Fixed;

// A magnitude in 64 bits of which the highest is set, once it is shifted left by `zeros`.
typedef struct {
    uintN high, low, zeros, sign;
} Normalised;

INLINE Limbs negated(Limbs a)
{
    Limbs minus;
    minus.x = -a.x;
    minus.y = -a.y;
    minus.z = -a.z;
    minus.w = -a.w;
    return minus;
}

// a b + c d.
INLINE Fixed sum_of_products(Limbs a, Limbs b, Limbs c, Limbs d)
{
    intN lowest = a.x * b.w + a.y * b.z + a.z * b.y + a.w * b.x + c.x * d.w + c.y * d.z +
                  c.z * d.y + c.w * d.x;
    intN low =
        a.x * b.z + a.y * b.y + a.z * b.x + c.x * d.z + c.y * d.y + c.z * d.x + (lowest >> 15u);
    intN high = a.x * b.y + a.y * b.x + c.x * d.y + c.y * d.x + (low >> 15u);
    Fixed sum;
    sum.high = (a.x * b.x + c.x * d.x) * 4 + (high >> 13u);
    sum.low = (as_uintN(high) << 19u) | ((as_uintN(low) & 0x7fffu) << 4u);
    return sum;
}

// Adding half of its range to each lower limb, and then taking it away, makes that limb signed.
INLINE Limbs limbs_of(Fixed value)
{
    uintN lower = (((as_uintN(value.high) & 1u) << 29u) | (value.low >> 3u)) + 0x20004000u;
    intN upper = (value.high >> 1u) + as_intN(lower >> 30u) + 0x4000;
    Limbs limbs;
    limbs.x = upper >> 15u;
    limbs.y = (upper & 0x7fff) - 0x4000;
    limbs.z = as_intN((lower >> 15u) & 0x7fffu) - 0x4000;
    limbs.w = as_intN(lower & 0x7fffu) - 0x4000;
    return limbs;
}

// One angle of a row, in every lane. A row holds WIDTH angles at a time, limb by limb.
INLINE Limbs one_value(BUFFERS, uint row, uint angle, uint first_limb)
{
    uint at = row + (angle / WIDTH * 8u + first_limb) * WIDTH + angle % WIDTH;
    Limbs limbs;
    limbs.x = splat_int(as_int(table[at]));
    limbs.y = splat_int(as_int(table[at + WIDTH]));
    limbs.z = splat_int(as_int(table[at + 2u * WIDTH]));
    limbs.w = splat_int(as_int(table[at + 3u * WIDTH]));
    return limbs;
}

// The angle of an operand whose low byte is 0. For a cosine, it is a quarter turn further on.
INLINE Angle high_angle(BUFFERS, Piece piece, uint operand)
{
    uint middle_row = piece.record + 8u * ROW_WORDS;
    uint middle = (operand >> 8u) & 0xffu;
    uint top = ((operand >> 16u) & 0x7fu) | 0x80u;
    Limbs sine_a = one_value(buffers, middle_row, middle, 0u);
    Limbs cosine_a = one_value(buffers, middle_row, middle, 4u);
    Limbs sine_b = one_value(buffers, middle_row + 8u * ROW_WORDS, top, 0u);
    Limbs cosine_b = one_value(buffers, middle_row + 8u * ROW_WORDS, top, 4u);
    Limbs sine = limbs_of(sum_of_products(sine_a, cosine_b, cosine_a, sine_b));
    Limbs cosine = limbs_of(sum_of_products(cosine_a, cosine_b, negated(sine_a), sine_b));
    Angle angle;
    angle.sine = sine;
    angle.cosine = cosine;
    if (piece.parameter == COSINE) {
        angle.sine = cosine;
        angle.cosine = negated(sine);
    }
    return angle;
}

INLINE Normalised shifted(uintN high, uintN low, uintN zeros, uintN sign)
{
    Normalised found;
    found.high = (high << zeros) | (low >> (32u - zeros));
    found.low = low << zeros;
    found.zeros = zeros;
    found.sign = sign;
    return found;
}

// A negative number is complemented, which is off by only 2^-62.
INLINE Normalised normalised(Fixed value)
{
    uintN ones = as_uintN(value.high >> 31u);
    uintN high = as_uintN(value.high) ^ ones;
    return shifted(high, value.low ^ ones, leading_zeros(high | 1u), ones & F32_SIGN);
}

// An error of 2^-55 in a value, in the units of that value's binade.
INLINE uintN units_of_error(Normalised value)
{
    return (splat(1u) << value.zeros) >> 4u;
}

// A value under 2^-30 is not normalised, but its margin is then hopeless.
INLINE Estimate estimate_of(Piece piece, Normalised value, uintN field, uintN margin)
{
    Estimate found;
    found.binade = (value.sign ^ piece.base) + ((field - 1u) << FIELD_SHIFT);
    found.steps = value.high >> 8u;
    found.fraction = (value.high << 21u) | (value.low >> 11u);
    found.margin = margin;
    return found;
}

INLINE Estimate rotated_sine(BUFFERS, Piece piece, Angle high, uint at)
{
    Limbs sine = load_limbs(at);
    Limbs cosine = load_limbs(at + 4u * WIDTH);
    Normalised value = normalised(sum_of_products(high.sine, cosine, high.cosine, sine));
    return estimate_of(piece, value, 128u - value.zeros, units_of_error(value) + 2u);
}

// 2^62 / b, for a b whose highest bit is set, to within 2.8 parts in 2^30.
//
// Newton's method starts from the line 48/17 - 32/17 b. Its first two steps use only 17 bits of b,
// and so need no high products. They come within 2^-8 and 2^-15.2.
INLINE uintN reciprocal_of(uintN b)
{
    uintN top = b >> 15u;
    uintN rough = 46261u - ((top * 30840u) >> 17u);
    rough = (rough * ((0u - top * rough) >> 16u)) >> 15u;
    intN shortfall = as_intN(0x80000000u - top * rough) >> 8u;
    uintN closer = (rough << 16u) + as_uintN((as_intN(rough) * shortfall) >> 7u);
    return high_product(closer, 0u - (high_product(b, closer) << 1u)) << 1u;
}

// a / b, as an underestimate by less than 2^-52. The quotient is between 1/2 and 2.
INLINE Normalised quotient(Normalised a, Normalised b)
{
    uintN reciprocal = reciprocal_of(b.high);
    // The first 30 bits of the fraction are 1 to 13 too low, so the remainder is under 2^68. `rest`
    // holds its top 32 bits, to within 2.
    uintN first = high_product(a.high, reciprocal) - 4u;
    uintN rest = ((a.high << 26u) | (a.low >> 6u)) - (high_product(first, b.low) >> 4u) -
                 ((high_product(first, b.high) << 28u) | ((first * b.high) >> 4u));
    uintN second = high_product(rest, reciprocal) - 4u;
    uintN high = first + (second >> 26u);
    return shifted(high, second << 6u, 2u - (high >> 30u), a.sign ^ b.sign);
}

INLINE Estimate rotated_tangent(BUFFERS, Piece piece, Angle high, uint at)
{
    Limbs sine = load_limbs(at);
    Limbs cosine = load_limbs(at + 4u * WIDTH);
    Normalised above = normalised(sum_of_products(high.sine, cosine, high.cosine, sine));
    Normalised below = normalised(sum_of_products(high.cosine, cosine, negated(high.sine), sine));
    Normalised value = quotient(above, below);
    uintN field = 128u - value.zeros + below.zeros - above.zeros;
    uintN margin = 2u * (units_of_error(above) + units_of_error(below)) + 4u;
    return estimate_of(piece, value, field, margin);
}
