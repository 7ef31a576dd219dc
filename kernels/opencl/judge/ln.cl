#define PREPARE(first, last) logarithm_anchor(first, last)

doubleN exact(doubleN a, double4 anchor)
{
    return logarithm(a, anchor);
}
