/* sin(pi * a). The operand is reduced exactly to [-1/2, 1/2] first. */
static double sin_of_half_turns(double a)
{
    double reduced = remainder(a, 2);
    if (fabs(reduced) > 0.5)
        reduced = copysign(1, reduced) - reduced;
    return reduced == 0 ? copysign(0, a) : sin(3.14159265358979323846 * reduced);
}
