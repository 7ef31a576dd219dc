// y = alpha x + y
KERNEL saxpy(int n, float alpha, global const float *x, int incx, global float *y, int incy) {
    int i = get_global_id(0);
    if (i < n && alpha != 0) y[at(i, n, incy)] += alpha * x[at(i, n, incx)];
}
