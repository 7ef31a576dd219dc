// The Euclidean norm. The elements are scaled by a power of two that brings the largest near 1,
// so no square overflows, and one that underflows does not matter.
KERNEL snrm2(int n, global const float *x, int incx, global float *result) {
    local int indices[GROUP];
    local float sums[GROUP];
    int index = group_largest(indices, n, x, incx);
    float largest = n > 0 ? x[index * incx] : 0;
    int exponent = largest == 0 || !isfinite(largest) ? 0 : ilogb(largest);
    float sum = 0;
    FOR_OWN(i, n) {
        float scaled = ldexp(x[i * incx], -exponent);
        sum += scaled * scaled;
    }
    sum = group_sum(sums, sum);
    if (get_local_id(0) == 0) *result = ldexp(sqrt(sum), exponent);
}
