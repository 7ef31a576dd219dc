// A = alpha (x y' + y x') + A, in one triangle.
KERNEL ssyr2(int layout, int uplo, int n, float alpha, global const float *x, int incx,
             global const float *y, int incy, global float *a, int lda) {
    int i, j;
    if (!own_element(n, n, &i, &j) || !in_triangle(uplo, i, j) || alpha == 0) return;
    float sum = x[at(i, n, incx)] * y[at(j, n, incy)] + y[at(i, n, incy)] * x[at(j, n, incx)];
    a[cell(steps(layout, 'N', lda), i, j)] += alpha * sum;
}
