// C = alpha A B + beta C, or on the right alpha B A + beta C, for a symmetric A.
KERNEL ssymm(int layout, int side, int uplo, int m, int n, float alpha,
             global const float *a, int lda, global const float *b, int ldb,
             float beta, global float *c, int ldc) {
    int i, j;
    if (!own_element(m, n, &i, &j)) return;
    Steps sa = steps(layout, 'N', lda), sb = steps(layout, 'N', ldb);
    float sum = 0;
    for (int p = 0; p < (side == 'L' ? m : n) && alpha != 0; p++) {
        sum += side == 'L' ? a[mirrored(sa, uplo, i, p)] * b[cell(sb, p, j)]
                           : b[cell(sb, i, p)] * a[mirrored(sa, uplo, p, j)];
    }
    update(c + cell(steps(layout, 'N', ldc), i, j), alpha, sum, beta);
}
