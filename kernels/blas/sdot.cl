// The sum of the products.
KERNEL sdot(int n, global const float *x, int incx, global const float *y, int incy,
            global float *result) {
    local float shared[GROUP];
    float sum = 0;
    FOR_OWN(i, n) sum += x[at(i, n, incx)] * y[at(i, n, incy)];
    sum = group_sum(shared, sum);
    if (get_local_id(0) == 0) *result = sum;
}
