#define PREPARE(first, last) exponential_anchor(first)
#define SIDE(power, a, b) (power == 1.0 ? sign(a) : UNKNOWN)

doubleN exact(doubleN a, double4 anchor)
{
    return exponential(a, anchor);
}
