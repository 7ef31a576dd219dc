#define SIDE(power, a, b) (power == 1.0 ? sign(fabs(a) - 1.0) * sign(b) : UNKNOWN)

doubleN exact(doubleN a, doubleN b)
{
    return pow(a, b);
}
