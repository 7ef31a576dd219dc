/* From the float16 in the low 16 bits, in software. */
static float from_half(uint32_t bits)
{
    union { float value; uint32_t bits; } word;
    uint32_t size = (bits & 0x7fff) << 13, bias = size >= 0x0f800000 ? 224 : 112;
    for (; size && size < 0x800000; size <<= 1)
        bias--;
    word.bits = (bits & 0x8000) << 16 | (size ? size + (bias << 23) : 0);
    return word.value;
}
