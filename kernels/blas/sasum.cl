// The sum of the magnitudes.
KERNEL sasum(int n, global const float *x, int incx, global float *result) {
    local float shared[GROUP];
    float sum = 0;
    FOR_OWN(i, n) sum += fabs(x[i * incx]);
    sum = group_sum(shared, sum);
    if (get_local_id(0) == 0) *result = sum;
}
