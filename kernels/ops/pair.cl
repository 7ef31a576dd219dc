// add and concat.
KERNEL pair(GLOBAL const element *a, GLOBAL const element *b, GLOBAL element *out, int m, int n,
            int k, STRIDES(a), STRIDES(b)) {
    int rows = m + (AXIS == -2 ? k : 0), columns = n + (AXIS == -1 ? k : 0);
    int groups = CDIV(rows * columns, GROUP * EACH), z = GROUP_NUMBER / groups;
    for (int turn = 0; turn < EACH; turn++) {
        int flat = (GROUP_NUMBER % groups * EACH + turn) * GROUP + ITEM(0);
        int i = flat / columns, j = flat % columns, place = z * rows * columns + flat;
        if (i >= rows) return;
#if OP_ADD
        real left = widened(load(a, AT(a, z, i, j))), right = widened(load(b, AT(b, z, i, j)));
        store(out, place, plus(left, right));
#else
        if (i < m && j < n) out[place] = a[AT(a, z, i, j)];
        else out[place] = b[AXIS == -1 ? AT(b, z, i, j - n) : AT(b, z, i - m, j)];
#endif
    }
}
