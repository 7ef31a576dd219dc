/* A stand-in console for a probe, with a switch for each quirk in the variable QUIRKS:
 *
 *   z u d  round toward zero, up or down      S  the largest float in place of any infinity
 *   F      flush subnormal results            N  one NaN for all
 *   D      flush subnormal operands           Z  zero times infinity is zero
 *   P      flush to +0, whatever the sign     m  fmaf is not fused
 *   e      rcp keeps 12 bits                  c  rcp keeps 8 bits
 *   L      zero times anything is +0
 */
#include <fenv.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static const char *quirks;

static int has(int quirk) { return strchr(quirks, quirk) != NULL; }

static void set_up(void)
{
    quirks = getenv("QUIRKS");
    fesetround(has('z') ? FE_TOWARDZERO : has('u') ? FE_UPWARD : has('d') ? FE_DOWNWARD : FE_TONEAREST);
}

static uint32_t flushed(uint32_t bits)
{
    uint32_t size = bits & 0x7fffffff;
    return size && size < 0x800000 ? (has('P') ? 0 : bits - size) : bits;
}

static float as_float(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint32_t as_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float load(uint32_t bits) { return as_float(has('D') ? flushed(bits) : bits); }

static uint32_t store(float value)
{
    uint32_t bits = has('F') ? flushed(as_bits(value)) : as_bits(value);
    if (has('N') && isnan(value))
        return 0x7fffffff;
    return bits - (has('S') && isinf(value));
}

static int is_zeroed(float a, float b)
{
    if (has('L') && (a == 0 || b == 0))
        return 1;
    return has('Z') && ((a == 0 && isinf(b)) || (isinf(a) && b == 0));
}

static float multiply(float a, float b) { return is_zeroed(a, b) ? 0 : a * b; }

static float multiply_add(float a, float b, float c)
{
    volatile float product = multiply(a, b);
    if (has('F'))
        product = as_float(flushed(as_bits(product)));
    return has('m') || is_zeroed(a, b) ? product + c : fmaf(a, b, c);
}

static float reciprocal(float a)
{
    uint32_t cut = isnan(a) ? 0 : has('c') ? 0xffff : has('e') ? 0xfff : 0;
    return as_float(as_bits(1 / a) & ~cut);
}

static float to_integer(float a)
{
    volatile int32_t whole = isnan(a) ? 0 : a >= 0x1p31f ? INT32_MAX : a < -0x1p31f ? INT32_MIN : (int32_t)a;
    return (float)whole;
}

static float smaller(float a, float b) { return a < b ? a : b; }

#define probe_setup set_up
#define probe_ftz_bits(a) store(load(a) * 0.5f)
#define probe_add_bits(a, b) store(load(a) + load(b))
#define probe_sub_bits(a, b) store(load(a) - load(b))
#define probe_mul_bits(a, b) store(multiply(load(a), load(b)))
#define probe_divf_bits(a, b) store(load(a) / load(b))
#define probe_fmaf_bits(a, b, c) store(multiply_add(load(a), load(b), load(c)))
#define probe_rcp_bits(a) store(reciprocal(load(a)))
#define probe_sqrt_bits(a) store(sqrtf(load(a)))
#define probe_round_bits(a) store(rintf(load(a)))
#define probe_minf_bits(a, b) store(smaller(load(a), load(b)))
#define probe_cvti_bits(a) as_bits(to_integer(load(a)))
