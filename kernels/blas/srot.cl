// x, y = c x + s y, c y - s x
KERNEL srot(int n, global float *x, int incx, global float *y, int incy, float c, float s) {
    int i = get_global_id(0);
    if (i < n) rotate_pair(x + at(i, n, incx), y + at(i, n, incy), c, -s, s, c);
}
