#define SIDE(power, a, b) (power == 1.0 ? sign(a) : UNKNOWN)

doubleN exact(doubleN a)
{
    return exp10(a);
}
