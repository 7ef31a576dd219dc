// x = alpha x
KERNEL sscal(int n, float alpha, global float *x, int incx) {
    int i = get_global_id(0);
    if (i < n) x[i * incx] *= alpha;
}
