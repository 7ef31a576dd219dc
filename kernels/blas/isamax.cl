// The first index of the largest magnitude, from 0.
KERNEL isamax(int n, global const float *x, int incx, global int *result) {
    local int shared[GROUP];
    int index = group_largest(shared, n, x, incx);
    if (get_local_id(0) == 0) *result = index;
}
