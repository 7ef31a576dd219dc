// x, y = y, x
KERNEL sswap(int n, global float *x, int incx, global float *y, int incy) {
    int i = get_global_id(0);
    if (i >= n) return;
    float old_x = x[at(i, n, incx)];
    x[at(i, n, incx)] = y[at(i, n, incy)];
    y[at(i, n, incy)] = old_x;
}
