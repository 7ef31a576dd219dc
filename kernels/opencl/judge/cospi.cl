#define SIDE(power, a, b) (power == 1.0 ? (a == floor(a)) - 1.0 : UNKNOWN)

doubleN exact(doubleN a)
{
    return cosine_pi(a);
}
