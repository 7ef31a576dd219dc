// Solve op(A) X = alpha B, or on the right X op(A) = alpha B, for a triangular A. X replaces B.
KERNEL strsm(int layout, int side, int uplo, int transa, int diag, int m, int n, float alpha,
             global const float *a, int lda, global float *b, int ldb, int first, int end) {
    on_own_line(true, layout, side, uplo, transa, diag, m, n, alpha, a, lda, b, ldb, first, end);
}
