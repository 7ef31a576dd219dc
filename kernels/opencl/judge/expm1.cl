#define SIDE(power, a, b) (power == 1.0 && a < 0.0 ? isinf(a) - 1.0 : UNKNOWN)

doubleN exact(doubleN a)
{
    return expm1(a);
}
