// attention. One group computes up to GROUP * EACH columns of one query's output. It takes the keys
// GROUP at a time, and rescales its sums whenever the largest score so far rises.
KERNEL attention(GLOBAL const element *query, GLOBAL const element *key,
                 GLOBAL const element *value, GLOBAL const uchar *mask, GLOBAL element *out, int m,
                 int n, int heads, int kv_heads, int d, STRIDES_4(query), STRIDES_4(key),
                 STRIDES_4(value), STRIDES(mask)) {
    SHARED real scores[GROUP], weights[GROUP];
    int parts = CDIV(d, GROUP * EACH), row = GROUP_NUMBER / parts;
    int first = GROUP_NUMBER % parts * GROUP * EACH + ITEM(0);
    int i = row % m, head = row / m % heads, z = row / m / heads, shared = head / (heads / kv_heads);
    int keys = CAUSAL ? i + 1 + n - m : n;
    real lowest = as_float(0xff800000), top = lowest, total = 0, sums[EACH];
    for (int c = 0; c < EACH; c++) sums[c] = 0;
    for (int start = 0; start < keys; start += GROUP) {
        int j = start + ITEM(0), count = min(GROUP, keys - start);
        real score = lowest;
        if (j < keys && (!HAS_MASK || mask[AT(mask, z, i, j)])) {
            score = 0;
            for (int p = 0; p < d; p++)
                score += (real)load(query, AT_4(query, z, head, i, p))
                         * load(key, AT_4(key, z, shared, j, p));
            score /= sqrt((real)d);
        }
        scores[ITEM(0)] = score;
        BARRIER();
        real next = top;
        for (int t = 0; t < count; t++) next = fmax(next, scores[t]);
        // While every key is masked, subtracting the largest score would give NaN.
        real origin = next == lowest ? 0 : next, scale = exp(top - origin);
        weights[ITEM(0)] = exp(score - origin);
        BARRIER();
        top = next;
        total *= scale;
        for (int t = 0; t < count; t++) total += weights[t];
        for (int c = 0; c < EACH && first + c * GROUP < d; c++) {
            real sum = sums[c] * scale;
            for (int t = 0; t < count; t++)
                sum += weights[t] * load(value, AT_4(value, z, shared, start + t, first + c * GROUP));
            sums[c] = sum;
        }
    }
    for (int c = 0; c < EACH && first + c * GROUP < d; c++)
        store(out, row * d + first + c * GROUP, total == 0 ? 0 : sums[c] / total);
}
