// A = alpha x x' + A, in one triangle.
KERNEL ssyr(int layout, int uplo, int n, float alpha, global const float *x, int incx,
            global float *a, int lda) {
    int i, j;
    if (!own_element(n, n, &i, &j) || !in_triangle(uplo, i, j) || alpha == 0) return;
    a[cell(steps(layout, 'N', lda), i, j)] += alpha * x[at(i, n, incx)] * x[at(j, n, incx)];
}
