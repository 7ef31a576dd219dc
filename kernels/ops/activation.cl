// silu and gelu, in forms that keep the negative tail.
real sigmoid(real x) {
    real small = exp(-fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

real activated(real x) {
    if (isinf(x) && x < 0) return -(real)0;  // The limit. The product would be a NaN.
#if OP_SILU
    return x * sigmoid(x);
#elif FORM_TANH
    return x * sigmoid((real)1.5957691216057307 * (x + (real)0.044715 * x * x * x));
#else
    return x / 2 * erfc(x * (real)-0.7071067811865476);
#endif
}

KERNEL activation(GLOBAL const element *x, GLOBAL element *out, int m, int n, STRIDES(x)) {
    int z = GROUP_ID(1);
    for (int turn = 0; turn < EACH; turn++) {
        int flat = (GROUP_ID(0) * EACH + turn) * GROUP + ITEM(0);
        if (flat < m * n)
            store(out, z * m * n + flat, activated(load(x, AT(x, z, flat / n, flat % n))));
    }
}
