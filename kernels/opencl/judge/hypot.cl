#define SIDE(power, a, b) (fmax(fabs(a), fabs(b)) == power ? fabs(sign(a * b)) : UNKNOWN)

doubleN exact(doubleN a, doubleN b)
{
    return isinf(a) || isinf(b) ? (doubleN)INFINITY : sqrt(a * a + b * b);
}
