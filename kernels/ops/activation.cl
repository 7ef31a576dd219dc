// silu, gelu and swiglu, in forms that keep the negative tail.

// x * sigmoid(gate).
real gated(real x, real gate) {
#ifdef SINGLE
    // Here exp(gate) may be a subnormal, and be flushed, though the product is a normal float.
    if (gate < -80) return x * exp(gate / 2) * exp(gate / 2);
#endif
    real one = widened(1), small = exponential(is_negative(gate) ? gate : negated(gate));
    return times(x, over(is_negative(gate) ? small : one, plus(one, small)));
}

real activated(float given) {
    if (as_uint(given) == 0xff800000) return widened(-0.0f);  // The limit at -inf, and no NaN.
    real x = widened(given);
#if OP_SILU || OP_SWIGLU
    return gated(x, x);
#elif FORM_TANH
    real root_8_over_pi = sum_of(0x1.988454p+0f, -0x1.857936p-25f);
    real cubic = sum_of(0x1.6e4e26p-5f, 0x1.a9003ep-30f);  // 0.044715
    real inner = plus(x, times(times(times(cubic, x), x), x));
    return gated(x, times(root_8_over_pi, inner));
#else
    real root_half = sum_of(0x1.6a09e6p-1f, 0x1.9fcef4p-27f);
    return times(times(x, widened(0.5f)), complementary_error(negated(times(x, root_half))));
#endif
}

KERNEL activation(GLOBAL const element *x, GLOBAL const element *a, GLOBAL const element *b,
                  GLOBAL element *out, int m, int n, STRIDES(x), STRIDES(a), STRIDES(b)) {
    int groups = CDIV(m * n, GROUP * EACH), z = GROUP_NUMBER / groups;
    for (int turn = 0; turn < EACH; turn++) {
        int flat = (GROUP_NUMBER % groups * EACH + turn) * GROUP + ITEM(0);
        if (flat >= m * n) return;
#define OF(name) load(name, AT(name, z, flat / n, flat % n))
#if OP_SWIGLU
        store(out, z * m * n + flat, times(activated(OF(a)), widened(OF(b))));
#else
        store(out, z * m * n + flat, activated(OF(x)));
#endif
    }
}
