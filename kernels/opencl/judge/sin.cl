#define PREPARE(first, last) half_turns_per_step(first)
#define SIDE(power, a, b) (power == 1.0 ? -1.0 : UNKNOWN)

doubleN exact(doubleN a, double4 per_step)
{
    return a == 0.0 ? a : sine(a, 0.0, per_step);
}
