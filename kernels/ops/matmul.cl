// One output a work-item. Each product is exact in a double, and what each addition loses is kept.
KERNEL matmul(GLOBAL const element *a, GLOBAL const weight *b, GLOBAL const ushort *scales,
              GLOBAL element *out, int m, int n, int k, STRIDES(a), STRIDES(b), STRIDES(scales)) {
    int flat = GROUP_ID(0) * GROUP + ITEM(0), z = GROUP_ID(1);
    if (flat >= m * n) return;
    int i = flat / n, j = flat % n;
    double sum = 0, lost = 0;
    for (int p = 0; p < k; p++) {
        double term = (double)load(a, AT(a, z, i, p)) * WEIGHT(z, p, j);
        double next = sum + term, taken = next - sum;
        lost += (sum - (next - taken)) + (term - taken);
        sum = next;
    }
    store(out, z * m * n + flat, isfinite(sum) ? sum + lost : sum);
}
