#define PREPARE(first, last) half_turns_per_step(first)

doubleN exact(doubleN a, double4 per_step)
{
    return a == 0.0 ? a : sine(a, 0.0, per_step) / sine(a, 0.5, per_step);
}
