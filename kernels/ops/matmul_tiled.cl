// A group stages tiles of both operands in local memory. Each work-item sums ROWS outputs.
#define TILE_M (GROUP_Y * ROWS)

KERNEL matmul(GLOBAL const element *a, GLOBAL const weight *b, GLOBAL const ushort *scales,
              GLOBAL element *out, int m, int n, int k, STRIDES(a), STRIDES(b), STRIDES(scales)) {
    SHARED float left[TILE_M][DEPTH], right[DEPTH][GROUP_X];
    int x = ITEM(0), y = ITEM(1), across = CDIV(n, GROUP_X), down = CDIV(m, TILE_M);
    int z = GROUP_NUMBER / across / down, top = GROUP_NUMBER / across % down * TILE_M;
    int j = GROUP_NUMBER % across * GROUP_X + x;
    real sums[ROWS];
    for (int r = 0; r < ROWS; r++) sums[r] = widened(0);
    for (int start = 0; start < k; start += DEPTH) {
        for (int flat = y * GROUP_X + x; flat < TILE_M * DEPTH; flat += GROUP_X * GROUP_Y) {
            int i = top + flat / DEPTH, p = start + flat % DEPTH;
            left[flat / DEPTH][flat % DEPTH] = i < m && p < k ? load(a, AT(a, z, i, p)) : 0.0f;
        }
        for (int p = y; p < DEPTH; p += GROUP_Y)
            right[p][x] = start + p < k && j < n ? WEIGHT(z, start + p, j) : 0.0f;
        BARRIER();
        for (int p = 0; p < DEPTH; p++) {
            real shared_weight = widened(right[p][x]);
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                sums[r] = plus(sums[r], times(widened(left[y * ROWS + r][p]), shared_weight));
        }
        BARRIER();
    }
    for (int r = 0; r < ROWS; r++) {
        int i = top + y * ROWS + r;
        if (i < m && j < n) store(out, (z * m + i) * n + j, sums[r]);
    }
}
