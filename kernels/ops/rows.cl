// The softmaxes and the norms. One group works on one line: a row, or with AXIS -2 a column.
#if AXIS == -1
#define LINES m
#define LENGTH n
#define X(p) load(x, AT(x, z, line, p))
#define PLACE(p) ((z * m + line) * n + (p))
#else
#define LINES n
#define LENGTH m
#define X(p) load(x, AT(x, z, p, line))
#define PLACE(p) ((z * m + (p)) * n + line)
#endif
#define EACH(p) for (int p = ITEM(0); p < LENGTH; p += GROUP)

// The group's sum, and its largest. The order is fixed, so the bits are too.
real total(LOCAL real *parts, real mine) {
    parts[ITEM(0)] = mine;
    BARRIER();
    real all = parts[0];
    for (int i = 1; i < GROUP; i++) all = plus(all, parts[i]);
    BARRIER();
    return all;
}

float largest(LOCAL float *parts, float mine) {
    parts[ITEM(0)] = mine;
    BARRIER();
    for (int i = 0; i < GROUP; i++) mine = fmax(mine, parts[i]);
    return mine;
}

KERNEL rows(GLOBAL const element *x, GLOBAL const element *weights, GLOBAL const element *bias,
            GLOBAL element *out, int m, int n, float eps, STRIDES(x), int weight_step,
            int bias_step) {
    SHARED real parts[GROUP];
    int line = GROUP_NUMBER % LINES, z = GROUP_NUMBER / LINES;
    real sum = widened(0);
#if OP_SOFTMAX || OP_LOG_SOFTMAX
    SHARED float tops[GROUP];
    float top = X(0);
    EACH(p) top = fmax(top, X(p));
    top = largest(tops, top);
#define BELOW(p) minus(widened(X(p)), widened(top))
#define POWER(p) exponential(BELOW(p))
    EACH(p) sum = plus(sum, POWER(p));
    sum = total(parts, sum);
#if OP_SOFTMAX
    EACH(p) store(out, PLACE(p), over(POWER(p), sum));
#else
    sum = logarithm(sum);
    EACH(p) store(out, PLACE(p), minus(BELOW(p), sum));
#endif
#else
    real length = counted(LENGTH), squares = widened(0);
#if OP_LAYER_NORM
    EACH(p) sum = plus(sum, widened(X(p)));
    real mean = over(total(parts, sum), length), rest = widened(0);
    EACH(p) rest = plus(rest, minus(widened(X(p)), mean));  // What the mean lost to an offset.
    rest = over(total(parts, rest), length);
#define CENTRED(p) minus(minus(widened(X(p)), mean), rest)
#else
#define CENTRED(p) widened(X(p))
#endif
    EACH(p) {
        real centred = CENTRED(p);
        squares = plus(squares, times(centred, centred));
    }
    real deviation = root(plus(over(total(parts, squares), length), widened(eps)));
    EACH(p) {
        real y = over(CENTRED(p), deviation);
#if HAS_WEIGHT
        y = times(y, widened(load(weights, p * weight_step)));
#endif
#if HAS_BIAS
        y = plus(y, widened(load(bias, p * bias_step)));
#endif
        store(out, PLACE(p), y);
    }
#endif
}
