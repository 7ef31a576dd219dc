// C = alpha op(A) op(A)' + beta C, in one triangle.
KERNEL ssyrk(int layout, int uplo, int trans, int n, int k, float alpha,
             global const float *a, int lda, float beta, global float *c, int ldc) {
    int i, j;
    if (!own_element(n, n, &i, &j) || !in_triangle(uplo, i, j)) return;
    Steps sa = steps(layout, trans, lda);
    float sum = row_product(alpha, k, a, sa, i, a, sa, j);
    update(c + cell(steps(layout, 'N', ldc), i, j), alpha, sum, beta);
}
