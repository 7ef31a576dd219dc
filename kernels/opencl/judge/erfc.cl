#define SIDE(power, a, b) (power == 2.0 ? isinf(a) - 1.0 : power == 1.0 ? -sign(a) : UNKNOWN)

doubleN exact(doubleN a)
{
    return erfc(a);
}
