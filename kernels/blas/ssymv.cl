// y = alpha A x + beta y, for a symmetric A.
KERNEL ssymv(int layout, int uplo, int n, float alpha, global const float *a, int lda,
             global const float *x, int incx, float beta, global float *y, int incy) {
    int i = get_global_id(0);
    if (i >= n) return;
    Steps sa = steps(layout, 'N', lda);
    float sum = 0;
    for (int j = 0; j < n && alpha != 0; j++) {
        sum += a[mirrored(sa, uplo, i, j)] * x[at(j, n, incx)];
    }
    update(y + at(i, n, incy), alpha, sum, beta);
}
