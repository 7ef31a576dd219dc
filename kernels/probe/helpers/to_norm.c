/* To a 16-bit normalised integer. */
static uint32_t to_norm(float value, float lowest, float scale)
{
    volatile float scaled = (value > 1.0f ? 1.0f : value < lowest ? lowest : value) * scale;
    return isnan(value) ? 0 : (uint32_t)(int32_t)rintf(scaled) & 0xffff;
}
