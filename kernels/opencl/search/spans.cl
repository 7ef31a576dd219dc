// Interval arithmetic in float64, for the references of a definition that has several operands.
// oracle/definitions/intervals.py does the same, more tightly, for the lanes that this leaves.
//
// A span holds a finite value, with its sign: [+0, 1] has no -0. Both ends are NaN if the value is
// a NaN. UNBOUNDED says nothing at all. An infinite constant may only be compared, or be the result.

typedef struct {
    double low, high;
} Span;

// A condition.
#define FAILS 0
#define MAY_HOLD 1
#define HOLDS 2

#define ROUNDING 0x1p-51
// OpenCL allows these functions up to 16 ulp. A sweep's audit measures them too.
#define FUNCTION_ERROR 0x1p-47
#define LEAST 0x1p-1000
#define UNBOUNDED span(-(double)INFINITY, (double)INFINITY)
#define NOT_A_NUMBER span((double)NAN, (double)NAN)

INLINE Span span(double low, double high)
{
    Span found = {low, high};
    return found;
}

INLINE bool has_sign_bit(double a) { return as_long(a) < 0; }
INLINE bool is_infinite(double a) { return fabs(a) == (double)INFINITY; }
INLINE bool is_unbounded(Span a) { return is_infinite(a.low) && a.high == -a.low; }
INLINE bool has_both_signs(Span a) { return has_sign_bit(a.low) != has_sign_bit(a.high); }
INLINE Span of_operand(double a) { return is_infinite(a) ? UNBOUNDED : span(a, a); }

// Move an end down, by a relative error and past any underflow or overflow.
INLINE double lowered(double end, double error)
{
    if (has_sign_bit(end))
        return end * (1.0 + error) - LEAST;
    return end < LEAST ? 0.0 : (end < 0x1p1000 ? end : 0x1p1000) * (1.0 - error);
}

// The result of an operation on `a` and `b`, from its estimated ends.
INLINE Span result(Span a, Span b, double low, double high, double error)
{
    if (isnan(a.low) || isnan(b.low))
        return is_unbounded(a) || is_unbounded(b) ? UNBOUNDED : NOT_A_NUMBER;
    bool has_infinity = (is_infinite(a.low) && is_infinite(a.high)) ||
                        (is_infinite(b.low) && is_infinite(b.high));
    if (has_infinity || !(low <= high))
        return UNBOUNDED;
    return span(lowered(low, error), -lowered(-high, error));
}

INLINE Span span_neg(Span a) { return span(-a.high, -a.low); }

INLINE Span span_absf(Span a)
{
    if (has_both_signs(a))
        return is_unbounded(a) ? a : span(0.0, fmax(-a.low, a.high));
    return has_sign_bit(a.low) ? span_neg(a) : a;
}

INLINE Span span_add(Span a, Span b)
{
    return result(a, b, a.low + b.low, a.high + b.high, ROUNDING);
}

// A product or a quotient, from the span of its magnitude.
INLINE Span with_sign(Span a, Span b, Span size)
{
    if (isnan(size.low))
        return size;
    if (has_both_signs(a) || has_both_signs(b) || is_unbounded(size))
        return span(-size.high, size.high);
    return has_sign_bit(a.low) != has_sign_bit(b.low) ? span_neg(size) : size;
}

INLINE Span span_mul(Span a, Span b)
{
    Span x = span_absf(a), y = span_absf(b);
    return with_sign(a, b, result(a, b, x.low * y.low, x.high * y.high, ROUNDING));
}

INLINE Span span_divf(Span a, Span b)
{
    Span x = span_absf(a), y = span_absf(b);
    if (y.low <= 0.0)
        return UNBOUNDED;
    return with_sign(a, b, result(a, b, x.low / y.high, x.high / y.low, ROUNDING));
}

INLINE Span span_floor(Span a)
{
    double low = floor(a.low), high = floor(a.high);
    return is_infinite(low) || is_infinite(high) ? UNBOUNDED : span(low, high);
}

Span span_powf(Span a, Span b)
{
    Span x = span_absf(a);
    bool is_negative = has_sign_bit(a.low);
    if (!(x.low > 0.0) || isnan(b.low) || (is_negative && b.low != b.high))
        return UNBOUNDED;
    double p = pow(x.low, b.low), q = pow(x.low, b.high), r = pow(x.high, b.low);
    double s = pow(x.high, b.high);
    Span size = result(a, b, fmin(fmin(p, q), fmin(r, s)), fmax(fmax(p, q), fmax(r, s)),
                       FUNCTION_ERROR);
    if (!is_negative || is_unbounded(size))
        return size;
    if (b.low != floor(b.low))
        return NOT_A_NUMBER;
    return b.low * 0.5 != floor(b.low * 0.5) ? span_neg(size) : size;
}

// A function that is monotonic from `first` to `last`, and is a NaN outside. `lower` names the end
// of its operand that gives the lower result.
#define MONOTONIC(name, function, lower, upper, first, last)                         \
    Span span_##name(Span a)                                                         \
    {                                                                                \
        if (a.high < (first) || a.low > (last))                                      \
            return NOT_A_NUMBER;                                                     \
        if ((a.low <= (first) && !is_infinite(first)) ||                             \
            (a.high >= (last) && !is_infinite(last)))                                \
            return UNBOUNDED;                                                        \
        return result(a, a, function(a.lower), function(a.upper), FUNCTION_ERROR);   \
    }

// A function whose slope is never steeper than `slope`.
#define PERIODIC(name, slope)                                                        \
    Span span_##name(Span a)                                                         \
    {                                                                                \
        Span at = result(a, a, name(a.low), name(a.low), FUNCTION_ERROR);            \
        double reach = (a.high - a.low) * slope;                                     \
        return reach > 0.0 ? span_add(at, span(-reach, reach)) : at;                 \
    }

INLINE int span_lt(Span a, Span b)
{
    if (is_unbounded(a) || is_unbounded(b))
        return MAY_HOLD;
    return (a.high < b.low) + (a.low < b.high);
}

INLINE int span_le(Span a, Span b)
{
    if (is_unbounded(a) || is_unbounded(b))
        return MAY_HOLD;
    return (a.high <= b.low) + (a.low <= b.high);
}

INLINE int span_and(int a, int b) { return a < b ? a : b; }
INLINE int span_or(int a, int b) { return a > b ? a : b; }
INLINE int span_not(int a) { return HOLDS - a; }
INLINE int span_eq(Span a, Span b) { return span_and(span_le(a, b), span_le(b, a)); }
INLINE int span_isnan(Span a) { return is_unbounded(a) ? MAY_HOLD : isnan(a.low) ? HOLDS : FAILS; }

INLINE int span_isinf(Span a)
{
    return is_unbounded(a) ? MAY_HOLD : is_infinite(a.low) && a.low == a.high ? HOLDS : FAILS;
}

INLINE int span_signbit(Span a)
{
    return isnan(a.low) ? FAILS : has_sign_bit(a.low) + has_sign_bit(a.high);
}

INLINE Span span_if(int test, Span yes, Span no)
{
    return test == HOLDS ? yes : test == FAILS ? no : UNBOUNDED;
}

// The middle of a narrow span. Any other gives UNSETTLED, which is a midpoint between two floats,
// and so goes to the host like any result that is too near one.
INLINE double settled(Span a)
{
    if (isnan(a.low) || (a.low == a.high && !has_both_signs(a)))
        return a.low;
    Span size = span_absf(a);
    if (has_both_signs(a))
        return UNSETTLED;
    if (size.low >= 0x1p200 || size.high <= 0x1p-200)
        return has_sign_bit(a.low) ? a.high : a.low;
    return size.high - size.low <= size.low * SETTLED_WIDTH ? (a.low + a.high) * 0.5 : UNSETTLED;
}
