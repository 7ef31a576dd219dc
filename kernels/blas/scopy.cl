// y = x
KERNEL scopy(int n, global const float *x, int incx, global float *y, int incy) {
    int i = get_global_id(0);
    if (i < n) y[at(i, n, incy)] = x[at(i, n, incx)];
}
