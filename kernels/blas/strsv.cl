// Solve op(A) x' = x, for a triangular A.
KERNEL strsv(int layout, int uplo, int trans, int diag, int n, global const float *a, int lda,
             global float *x, int incx, int first, int end) {
    if (get_global_id(0) > 0) return;
    solve(triangle(layout, uplo, trans, diag, n, lda), 1, a, x, incx, first, end);
}
