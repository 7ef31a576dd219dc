#define SIDE(power, a, b) (power == 1.0 ? fabs(sign(a)) : UNKNOWN)

doubleN exact(doubleN a)
{
    return cosh(a);
}
