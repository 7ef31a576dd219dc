/* To float16, with ties to even, in software. */
static uint32_t to_half(float value)
{
    union { float value; uint32_t bits; } word;
    uint32_t size, sign, rest, half;
    int shift = 13;
    word.value = value;
    size = word.bits & 0x7fffffff;
    sign = word.bits >> 16 & 0x8000;
    if (size > 0x7f800000)
        return 0x7e00;
    if (size >= 0x47800000 || size < 0x33000000)
        return sign | (size < 0x33000000 ? 0 : 0x7c00);
    if (size < 0x38800000) {
        shift = 126 - (int)(size >> 23);
        size = (size & 0x7fffff) | 0x800000;
    } else {
        size -= 0x38000000;
    }
    half = (uint32_t)1 << (shift - 1);
    rest = size & (2 * half - 1);
    size >>= shift;
    return sign | (size + (rest + (size & 1) > half));
}
