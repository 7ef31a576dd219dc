#define SIDE(power, a, b) (4.0 * a == floor(4.0 * a) ? 0.0 : UNKNOWN)

doubleN exact(doubleN a)
{
    return sine_pi(a) / cosine_pi(a);
}
