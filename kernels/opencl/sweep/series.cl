// Sines, logarithms and exponentials in float64, several times as fast as a math library's. They
// are faster because their operands have only 24 bits, and a slice's operands are close together.

#pragma OPENCL FP_CONTRACT ON // These are accurate with or without fusing, and faster with it.

// 1/pi, 24 bits at a time.
constant uint ONE_OVER_PI[] = {
    0x517cc1, 0xb72722, 0x0a94fe, 0x13abe8, 0xfa9a6e, 0xe06db1,
    0x4acc9e, 0x21c820, 0xff28b1, 0xd5ef5d, 0xe2b0db,
};

// An operand is m 2^e for a whole m under 2^24. Gives (2^e / pi) mod 2 in three parts, and 2^-e.
// The first two parts have 29 bits, so their products with m are exact.
double4 half_turns_per_step(double operand)
{
    int e = clamp((int)((as_long(operand) >> 52) & 0x7ff) - 1023, F32_MIN_EXPONENT,
                  F32_MAX_EXPONENT) - F32_FRACTION_WIDTH;
    double4 parts = make_double4(0.0, 0.0, 0.0, two_to(-e));
    for (int i = 0; i < 11; i++) {
        double term = ONE_OVER_PI[i] * two_to(e - 24 * (i + 1));
        term -= 2.0 * floor(0.5 * term);
        double high = floor(term * 0x1p28) * 0x1p-28;
        double middle = floor((term - high) * 0x1p57) * 0x1p-57;
        parts.x += high;
        parts.y += middle;
        parts.z += term - high - middle;
    }
    return parts;
}

// sin(pi t) for |t| <= 1/2, by Taylor's series. The first term left out is under 2^-59.
INLINE doubleN sine_of_half_turns(doubleN t)
{
    doubleN square = t * t, sum = 0x1.2877020d52cf0p-31;
    sum = MAD(sum, square, -0x1.8a404211f9547p-26);
    sum = MAD(sum, square, 0x1.aaec32af93359p-21);
    sum = MAD(sum, square, -0x1.6fadb9f155744p-16);
    sum = MAD(sum, square, 0x1.e8f434d018d63p-12);
    sum = MAD(sum, square, -0x1.e3074fde8871fp-8);
    sum = MAD(sum, square, 0x1.50783487ee782p-4);
    sum = MAD(sum, square, -0x1.32d2cce62bd86p-1);
    sum = MAD(sum, square, 0x1.466bc6775aae2p+1);
    sum = MAD(sum, square, -0x1.4abbce625be53p+2);
    sum = MAD(sum, square, 0x1.921fb54442d18p+1);
    return sum * t;
}

// sin(a + pi phase), for a phase of 0 or 1/2. The sums are exact where they cancel, and no float32
// lies within 2^-33 half turns of a zero, so t is right to about one step.
INLINE doubleN sine(doubleN a, double phase, double4 per_step)
{
    doubleN m = a * per_step.w;
    doubleN high = MAD(m, per_step.x, phase), middle = m * per_step.y;
    doubleN whole = (high + middle) + 0x1.8p52;
    doubleN t = MAD(m, per_step.z, (high - (whole - 0x1.8p52)) + middle);
    return as_doubleN(as_longN(sine_of_half_turns(t)) ^ (as_longN(whole) << 63));
}

// sin(pi a) and cos(pi a), with the zeros that IEEE 754 gives them. The reductions are exact.
doubleN sine_pi(doubleN a)
{
    doubleN t = fabs(a) - 2.0 * rint(0.5 * fabs(a));
    t = copysign(fmin(fabs(t), 1.0 - fabs(t)), t);
    return copysign((doubleN)1.0, a) * (sine_of_half_turns(t) + 0.0);
}

doubleN cosine_pi(doubleN a)
{
    return sine_of_half_turns(0.5 - fabs(a - 2.0 * rint(0.5 * a)));
}

// The slice's end that is nearer 1 (so that nothing cancels), its reciprocal and its logarithm;
// and whether the slice is narrow enough for the series.
double4 logarithm_anchor(double first, double last)
{
    double gap = 0x1p-23 * as_double(as_long(last) & 0x7ff0000000000000);
    double anchor = first >= 1.0 ? first : last + gap;
    return make_double4(anchor, 1.0 / anchor, log(anchor), first >= 0x1p-126 && last < 0x1p128);
}

// ln(anchor) + ln(1 + u). With |u| <= 2^-7, the first term left out is under 2^-59 of the sum.
INLINE doubleN logarithm(doubleN a, double4 anchor)
{
    if (anchor.w == 0.0)
        return log(a);
    doubleN u = (a - anchor.x) * anchor.y, sum = -1.0 / 8;
#pragma unroll
    for (int power = 7; power >= 1; power--)
        sum = MAD(sum, u, (power % 2 ? 1.0 : -1.0) / power);
    return MAD(sum, u, anchor.z);
}

// The slice's first operand and its exponential; and whether the slice is narrow enough for the
// series.
double4 exponential_anchor(double first)
{
    return make_double4(first, exp(first), 0.0, fabs(first) < 2.0);
}

// e^anchor e^u. With |u| <= 2^-7, the first term left out is under 2^-61 of the sum.
INLINE doubleN exponential(doubleN a, double4 anchor)
{
    if (anchor.w == 0.0)
        return exp(a);
    doubleN u = a - anchor.x, sum = 1.0 / 720;
    sum = MAD(sum, u, 1.0 / 120);
    sum = MAD(sum, u, 1.0 / 24);
    sum = MAD(sum, u, 1.0 / 6);
    sum = MAD(sum, u, 0.5);
    sum = MAD(sum, u, 1.0);
    return MAD(sum * u, anchor.y, anchor.y);
}

#pragma OPENCL FP_CONTRACT OFF
