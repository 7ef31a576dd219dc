#define SIDE(power, a, b) (power == 1.0 ? isinf(a) - 1.0 : UNKNOWN)

doubleN exact(doubleN a)
{
    return tanh(a);
}
