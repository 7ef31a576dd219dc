// The device's own float64 fmod is not used: PoCL 3.0's is wrong, or hangs, on AVX-512's vectors.
//
// The quotient of two float32s is below 2^277, so ten steps remove it 28 bits at a time. Each step
// is exact, because a quotient of 29 bits times a divisor of 24 bits fits in a double.
doubleN exact(doubleN a, doubleN b)
{
    doubleN rest = fabs(a);
    for (int shift = 252; shift >= 0; shift -= 28) {
        doubleN divisor = fabs(b) * two_to(shift);
        doubleN reduced = rest - floor(rest / divisor) * divisor;
        // The division may have rounded up to a whole number.
        reduced = reduced < 0.0 ? reduced + divisor : reduced;
        rest = rest < divisor ? rest : reduced;
    }
    return copysign(rest, a);
}
