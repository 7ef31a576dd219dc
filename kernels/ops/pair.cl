// add and concat. A float is over twice as precise as f16 and bf16, so their sums round as if once.
KERNEL pair(GLOBAL const element *a, GLOBAL const element *b, GLOBAL element *out, int m, int n,
            int k, STRIDES(a), STRIDES(b)) {
    int rows = m + (AXIS == -2 ? k : 0), columns = n + (AXIS == -1 ? k : 0), z = GROUP_ID(1);
    for (int turn = 0; turn < EACH; turn++) {
        int flat = (GROUP_ID(0) * EACH + turn) * GROUP + ITEM(0);
        int i = flat / columns, j = flat % columns, place = z * rows * columns + flat;
        if (i >= rows) return;
#if OP_ADD
        store(out, place, load(a, AT(a, z, i, j)) + load(b, AT(b, z, i, j)));
#else
        if (i < m && j < n) out[place] = a[AT(a, z, i, j)];
        else out[place] = b[AXIS == -1 ? AT(b, z, i, j - n) : AT(b, z, i - m, j)];
#endif
    }
}
