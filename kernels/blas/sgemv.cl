// y = alpha op(A) x + beta y. If A is empty, y stays as it is.
KERNEL sgemv(int layout, int trans, int m, int n, float alpha, global const float *a, int lda,
             global const float *x, int incx, float beta, global float *y, int incy) {
    int i = get_global_id(0), rows = trans == 'N' ? m : n, terms = trans == 'N' ? n : m;
    if (i >= rows || terms == 0) return;
    Steps sa = steps(layout, trans, lda);
    float sum = 0;
    for (int j = 0; j < terms && alpha != 0; j++) sum += a[cell(sa, i, j)] * x[at(j, terms, incx)];
    update(y + at(i, rows, incy), alpha, sum, beta);
}
