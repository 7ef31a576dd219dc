// `real` for an OpenCL device with no float64: 63 bits and an int's exponent, in integers.
// Pairs of floats would have too few bits for a long sum that cancels, and no more range than a
// float. Integers also do not depend on whether the device keeps subnormals or fuses its fma.
#ifdef EMULATED

// `kind` is 1 or -1, and the magnitude is bits * 2^(exponent - 62), with bit 62 the highest set.
// For a zero, an infinity or a NaN, `kind` is the value itself, and `bits` is 0. Float arithmetic
// on the kinds then gives the results that IEEE 754 prescribes.
typedef struct { ulong bits; int exponent; float kind; } real;

#define ONE (1UL << 62)
#define NO_EXPONENT (-(1 << 20))
#define SIGN 0x80000000u

int is_special(float x) { return (as_uint(x) & 0x7f800000) == 0x7f800000; }

int is_negative(real x) { return x.kind < 0; }

// From bits whose highest may be anywhere. A finite `kind` gives only its sign.
real normalised(ulong bits, int exponent, float kind) {
    uint high = bits >> 32;
    int zeros = high ? clz(high) : 32 + clz((uint)bits), is_number = bits && !is_special(kind);
    real x;
    x.bits = is_number ? bits << zeros >> 1 : 0;
    x.exponent = is_number ? exponent + 1 - zeros : NO_EXPONENT;
    x.kind = is_special(kind) ? kind : as_float((as_uint(kind) & SIGN) | (bits ? 0x3f800000 : 0));
    return x;
}

real widened(float x) {
    uint field = as_uint(x) >> 23 & 0xff, fraction = as_uint(x) & 0x7fffff;
    return normalised(field ? fraction | 0x800000 : fraction, (field ? (int)field : 1) - 88, x);
}

// Rounds to nearest, or to odd.
float narrowed(real x, int is_to_odd) {
    if (!x.bits) return x.kind;
    uint sign = as_uint(x.kind) & SIGN;
    if (x.exponent > 127) return as_float(sign | 0x7f800000);
    if (x.exponent < -150) return as_float(sign | is_to_odd);
    int exponent = max(x.exponent, -126), dropped = 39 + exponent - x.exponent;
    uint bits = ((uint)(exponent + 126) << 23) + (uint)(x.bits >> dropped);
    ulong rest = x.bits << (64 - dropped);
    if (is_to_odd) return as_float(sign | bits | (rest != 0));
    return as_float(sign | (bits + ((rest | (bits & 1)) > 2 * ONE)));  // A tie goes to even.
}

#define to_nearest(x) narrowed(x, 0)
#define to_odd(x) narrowed(x, 1)

// No function here assigns to a parameter: in Mesa 22.3 that changes the caller's struct too.
real negated(real x) {
    real opposite = {x.bits, x.exponent, as_float(as_uint(x.kind) ^ SIGN)};
    return opposite;
}

// Each operation truncates, so a result that fits in 61 bits is exact.
real plus(real a, real b) {
    int exponent = max(a.exponent, b.exponent);
    ulong left = a.bits >> min(exponent - a.exponent, 63);
    ulong right = b.bits >> min(exponent - b.exponent, 63);
    int is_difference = (as_uint(a.kind) ^ as_uint(b.kind)) >> 31;
    ulong bits = !is_difference ? left + right : left > right ? left - right : right - left;
    float kind = a.kind + b.kind;
    if (bits && !is_special(kind)) kind = left > right ? a.kind : b.kind;
    return normalised(bits, exponent, kind);
}

// The high 64 bits of a product, to within 2. Not every driver's `mul_hi` takes a ulong.
ulong high_product(ulong a, ulong b) {
    ulong a_high = a >> 32, b_high = b >> 32;
    return a_high * b_high + (a_high * (uint)b >> 32) + (b_high * (uint)a >> 32);
}

real times(real a, real b) {
    ulong bits = high_product(a.bits << 1, b.bits << 1);
    return normalised(bits, a.exponent + b.exponent, a.kind * b.kind);
}

// Only the divisor's first 32 bits count. That is all of a count, and leaves any other quotient
// within 2^-31, or 1/128 of a float's step.
real rough_quotient(real a, real b) {
    ulong divisor = b.bits ? b.bits >> 31 : 1, high = a.bits / divisor;
    ulong bits = (high << 31) + ((a.bits - high * divisor) << 31) / divisor;
    float inverse = b.bits ? b.kind : 1 / b.kind;
    return normalised(b.bits ? bits : 0, a.exponent - b.exponent, a.kind * inverse);
}

// A norm's bias may cancel most of a quotient, so there the remainder is divided too.
real over(real a, real b) {
    real quotient = rough_quotient(a, b);
#if HAS_BIAS
    if (quotient.bits) return plus(quotient, rough_quotient(plus(a, negated(times(quotient, b))), b));
#endif
    return quotient;
}

// A float's root, and one step of Newton's method. For x of 0 or more.
real root(real x) {
    if (!x.bits) return x;
    real guess = widened(sqrt((float)(uint)(x.bits >> 39 << (x.exponent & 1)) * 0x1p-23f));
    guess.exponent += x.exponent >> 1;
    return times(plus(guess, over(x, guess)), widened(0.5f));
}

// For x of 0 or less: 2^whole e^r, with r in [0, ln 2). Thirteen terms leave an error under 2^-39.
// They are written out, since llvmpipe allows a work-item only 65,535 turns of all its loops.
real exponential(real x) {
    if (x.kind != x.kind) return x;
    if (is_special(x.kind) || x.exponent >= 10) return widened(0);
    ulong size = high_product(x.bits << 1, 0xb8aa3b295c17f0bbUL);  // |x| / ln 2.
    long power = -(long)(size >> min(10 - x.exponent, 63));  // With 52 bits of fraction.
    ulong r = high_product((ulong)power << 12, 0xb17217f7d1cf79abUL), sum = ONE / 479001600;
#define TERM(factorial) sum = ONE / factorial + high_product(sum, r);
    TERM(39916800) TERM(3628800) TERM(362880) TERM(40320) TERM(5040) TERM(720)
    TERM(120) TERM(24) TERM(6) TERM(2) TERM(1) TERM(1)
    return normalised(sum, (int)(power >> 52), 1);
}

// For x of 1 or more: ln(2^e f) = e ln 2 + 2 atanh((f - 1) / (f + 1)), with f in [1, 2).
real logarithm(real x) {
    if (is_special(x.kind)) return x;
    real one = widened(1), fraction = x, sum = widened(0);
    fraction.exponent = 0;
    real ratio = over(minus(fraction, one), plus(fraction, one)), square = times(ratio, ratio);
    for (int odd = 33; odd > 0; odd -= 2)
        sum = plus(over(widened(2), widened(odd)), times(sum, square));
    real ln_2 = sum_of(0x1.62e43p-1f, -0x1.05c61p-29f);
    return plus(times(widened(x.exponent), ln_2), times(sum, ratio));
}

// erfc, by erf's series near 0, and by Laplace's continued fraction in the tails.
real complementary_error(real x) {
    real one = widened(1), two = widened(2), square = times(x, x);
    real one_over_root_pi = sum_of(0x1.20dd76p-1f, -0x1.f7ac92p-26f);
    real bell = times(exponential(negated(square)), one_over_root_pi);
    if (x.exponent < 1 && !is_special(x.kind)) {
        real sum = one, ratio = times(square, two);
        for (int odd = 55; odd > 1; odd -= 2)
            sum = plus(one, over(times(sum, ratio), widened(odd)));
        return minus(one, times(times(two, x), times(bell, sum)));
    }
    real size = is_negative(x) ? negated(x) : x, fraction = size;
    for (int term = 24; term > 0; term--)
        fraction = plus(size, over(widened(0.5f * term), fraction));
    real tail = over(bell, fraction);
    return is_negative(x) ? minus(two, tail) : tail;
}
#endif
