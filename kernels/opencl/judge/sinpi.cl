#define SIDE(power, a, b) (power == 1.0 ? (a - floor(a) == 0.5) - 1.0 : UNKNOWN)

doubleN exact(doubleN a)
{
    return sine_pi(a);
}
