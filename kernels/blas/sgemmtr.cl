// C = alpha op(A) op(B) + beta C, in one triangle.
KERNEL sgemmtr(int layout, int uplo, int transa, int transb, int n, int k, float alpha,
               global const float *a, int lda, global const float *b, int ldb,
               float beta, global float *c, int ldc) {
    int i, j;
    if (!own_element(n, n, &i, &j) || !in_triangle(uplo, i, j)) return;
    Steps sa = steps(layout, transa, lda), sb = steps(layout, transb == 'N' ? 'T' : 'N', ldb);
    float sum = row_product(alpha, k, a, sa, i, b, sb, j);
    update(c + cell(steps(layout, 'N', ldc), i, j), alpha, sum, beta);
}
