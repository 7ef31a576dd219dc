// rope. A work-item computes one angle, and turns that pair in up to HEADS heads.
KERNEL rope(GLOBAL const element *x, GLOBAL const int *positions, GLOBAL element *out, int batch,
            int m, int heads, int d, float base, STRIDES_4(x), int positions_batch,
            int positions_row) {
    int flat = GROUP_NUMBER * GROUP + ITEM(0), pairs = d / 2, parts = CDIV(heads, HEADS);
    int pair = flat % pairs, part = flat / pairs % parts, token = flat / pairs / parts;
    if (token >= batch * m) return;
    int z = token / m, i = token % m;
    real frequency = pow((real)base, (real)(-2 * pair) / d);
    real angle = positions[z * positions_batch + i * positions_row] * frequency;
    real cosine = cos(angle), sine = sin(angle);
    int first = PAIRS_HALVES ? pair : 2 * pair, second = first + (PAIRS_HALVES ? pairs : 1);
    for (int head = part * HEADS; head < min(heads, (part + 1) * HEADS); head++) {
        real a = load(x, AT_4(x, z, i, head, first)), b = load(x, AT_4(x, z, i, head, second));
        int row = (token * heads + head) * d;
        store(out, row + first, a * cosine - b * sine);
        store(out, row + second, b * cosine + a * sine);
    }
}
