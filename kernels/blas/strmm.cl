// B = alpha op(A) B, or on the right alpha B op(A), for a triangular A.
KERNEL strmm(int layout, int side, int uplo, int transa, int diag, int m, int n, float alpha,
             global const float *a, int lda, global float *b, int ldb, int first, int end) {
    on_own_line(false, layout, side, uplo, transa, diag, m, n, alpha, a, lda, b, ldb, first, end);
}
