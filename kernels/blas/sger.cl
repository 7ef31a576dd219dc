// A = alpha x y' + A
KERNEL sger(int layout, int m, int n, float alpha, global const float *x, int incx,
            global const float *y, int incy, global float *a, int lda) {
    int i, j;
    if (!own_element(m, n, &i, &j) || alpha == 0) return;
    a[cell(steps(layout, 'N', lda), i, j)] += alpha * x[at(i, m, incx)] * y[at(j, n, incy)];
}
