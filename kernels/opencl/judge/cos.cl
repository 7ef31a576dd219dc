#define PREPARE(first, last) half_turns_per_step(first)
#define SIDE(power, a, b) (power == 1.0 ? -fabs(sign(a)) : UNKNOWN)

doubleN exact(doubleN a, double4 per_step)
{
    return sine(a, 0.5, per_step);
}
