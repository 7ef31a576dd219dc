// One output a work-item. Each product is exact in a `real`.
KERNEL matmul(GLOBAL const element *a, GLOBAL const weight *b, GLOBAL const ushort *scales,
              GLOBAL element *out, int m, int n, int k, STRIDES(a), STRIDES(b), STRIDES(scales)) {
    int groups = CDIV(m * n, GROUP), z = GROUP_NUMBER / groups;
    int flat = GROUP_NUMBER % groups * GROUP + ITEM(0);
    if (flat >= m * n) return;
    int i = flat / n, j = flat % n;
#define PRODUCT(p) times(widened(load(a, AT(a, z, i, p))), widened(WEIGHT(z, p, j)))
#ifdef EMULATED
    // Four terms a turn, since llvmpipe allows a work-item only 65,535 turns.
    real sum = widened(0);
    int p = 0;
    for (; p + 3 < k; p += 4) {
        sum = plus(sum, plus(PRODUCT(p), PRODUCT(p + 1)));
        sum = plus(sum, plus(PRODUCT(p + 2), PRODUCT(p + 3)));
    }
    for (; p < k; p++) sum = plus(sum, PRODUCT(p));
    store(out, z * m * n + flat, sum);
#else
    double sum = 0, lost = 0;  // What each addition loses is kept.
    for (int p = 0; p < k; p++) {
        double term = PRODUCT(p), next = sum + term, taken = next - sum;
        lost += (sum - (next - taken)) + (term - taken);
        sum = next;
    }
    store(out, z * m * n + flat, isfinite(sum) ? sum + lost : sum);
#endif
}
