// x, y = h11 x + h12 y, h21 x + h22 y. The flag says which of the four are implied, and not read.
KERNEL srotm(int n, global float *x, int incx, global float *y, int incy,
             global const float *param) {
    int i = get_global_id(0);
    float flag = param[0];
    if (i >= n || flag == -2) return;
    float h11 = flag == 0 ? 1 : param[1], h21 = flag == 1 ? -1 : param[2];
    float h12 = flag == 1 ? 1 : param[3], h22 = flag == 0 ? 1 : param[4];
    rotate_pair(x + at(i, n, incx), y + at(i, n, incy), h11, h21, h12, h22);
}
