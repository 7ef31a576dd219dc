doubleN exact(doubleN a)
{
    return copysign(floor(fabs(a) + 0.5), a);
}
