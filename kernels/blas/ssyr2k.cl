// C = alpha (op(A) op(B)' + op(B) op(A)') + beta C, in one triangle.
KERNEL ssyr2k(int layout, int uplo, int trans, int n, int k, float alpha,
              global const float *a, int lda, global const float *b, int ldb,
              float beta, global float *c, int ldc) {
    int i, j;
    if (!own_element(n, n, &i, &j) || !in_triangle(uplo, i, j)) return;
    Steps sa = steps(layout, trans, lda), sb = steps(layout, trans, ldb);
    float sum = row_product(alpha, k, a, sa, i, b, sb, j)
              + row_product(alpha, k, b, sb, i, a, sa, j);
    update(c + cell(steps(layout, 'N', ldc), i, j), alpha, sum, beta);
}
