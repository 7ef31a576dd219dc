// softmax, layer_norm and rms_norm. One group works on one line: a row, or with AXIS -2 a column.
#if AXIS == -1
#define LENGTH n
#define X(p) (real)load(x, AT(x, z, line, p))
#define PLACE(p) ((z * m + line) * n + (p))
#else
#define LENGTH m
#define X(p) (real)load(x, AT(x, z, p, line))
#define PLACE(p) ((z * m + (p)) * n + line)
#endif
#define EACH(p) for (int p = ITEM(0); p < LENGTH; p += GROUP)

// The group's sum, or its largest. The order is fixed, so the bits are too.
real combined(LOCAL real *parts, real mine, int is_max) {
    parts[ITEM(0)] = mine;
    BARRIER();
    real all = parts[0];
    for (int i = 1; i < GROUP; i++) all = is_max ? fmax(all, parts[i]) : all + parts[i];
    BARRIER();
    return all;
}

KERNEL rows(GLOBAL const element *x, GLOBAL element *out, int m, int n, float eps, STRIDES(x)) {
    SHARED real parts[GROUP];
    int line = GROUP_ID(0), z = GROUP_ID(1);
    real sum = 0;
#if OP_SOFTMAX
    real top = X(0);
    EACH(p) top = fmax(top, X(p));
    top = combined(parts, top, 1);
    EACH(p) sum += exp(X(p) - top);
    sum = combined(parts, sum, 0);
    EACH(p) store(out, PLACE(p), exp(X(p) - top) / sum);
#else
    real mean = 0, rest = 0, squares = 0;
#if OP_LAYER_NORM
    EACH(p) sum += X(p);
    mean = combined(parts, sum, 0) / LENGTH;
    EACH(p) rest += X(p) - mean;  // What the mean lost to a large offset.
    rest = combined(parts, rest, 0) / LENGTH;
#endif
    EACH(p) squares += (X(p) - mean - rest) * (X(p) - mean - rest);
    real deviation = sqrt(combined(parts, squares, 0) / LENGTH + eps);
    EACH(p) store(out, PLACE(p), (X(p) - mean - rest) / deviation);
#endif
}
