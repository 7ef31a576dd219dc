// A triangular matrix applied to one vector in place, by one work-item. A matrix is many vectors.
// One launch takes the steps from `first` up to `end`, a row each, so that no launch runs for long.

typedef struct { int order; Steps steps; bool is_upper, is_unit; } Triangle;

static Triangle triangle(int layout, int uplo, int trans, int diag, int order, int lda) {
    Triangle t = {order, steps(layout, trans, lda), (uplo == 'U') == (trans == 'N'), diag == 'U'};
    return t;
}

// Row i times x, without the diagonal's term.
static float off_diagonal(Triangle t, global const float *a, int i,
                          global const float *x, int inc) {
    int first = t.is_upper ? i + 1 : 0, end = t.is_upper ? t.order : i;
    float sum = 0;
    for (int j = first; j < end; j++) sum += a[cell(t.steps, i, j)] * x[at(j, t.order, inc)];
    return sum;
}

// x = alpha A x. The longest row goes first, so that no row needs an element that is already new.
static void multiply(Triangle t, float alpha, global const float *a, global float *x, int inc,
                     int first, int end) {
    for (int step = first; step < end; step++) {
        int i = t.is_upper ? step : t.order - 1 - step;
        global float *own = x + at(i, t.order, inc);
        float diagonal = t.is_unit ? *own : a[cell(t.steps, i, i)] * *own;
        *own = alpha * (diagonal + off_diagonal(t, a, i, x, inc));
    }
}

// Solve A x' = alpha x. The shortest row goes first, so that each needs only what is solved.
static void solve(Triangle t, float alpha, global const float *a, global float *x, int inc,
                  int first, int end) {
    for (int step = first; step < end; step++) {
        int i = t.is_upper ? t.order - 1 - step : step;
        global float *own = x + at(i, t.order, inc);
        float rest = alpha * *own - off_diagonal(t, a, i, x, inc);
        *own = t.is_unit ? rest : rest / a[cell(t.steps, i, i)];
    }
}

// A work-item takes a column of B if A is on the left; else a row, since B A is (A' B')'.
static void on_own_line(bool solving, int layout, int side, int uplo, int transa, int diag,
                        int m, int n, float alpha, global const float *a, int lda,
                        global float *b, int ldb, int first, int end) {
    bool left = side == 'L';
    int line = get_global_id(0);
    if (line >= (left ? n : m)) return;
    int trans = left == (transa == 'N') ? 'N' : 'T';
    Triangle t = triangle(layout, uplo, trans, diag, left ? m : n, lda);
    Steps sb = steps(layout, left ? 'N' : 'T', ldb);
    global float *x = b + cell(sb, 0, line);
    if (alpha == 0) {
        for (int i = first; i < end; i++) x[i * sb.down] = 0;
    } else if (solving) {
        solve(t, alpha, a, x, sb.down, first, end);
    } else {
        multiply(t, alpha, a, x, sb.down, first, end);
    }
}
