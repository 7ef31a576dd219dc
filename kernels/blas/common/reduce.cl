// A reduction is one work-group. Each work-item takes every GROUP-th element; a tree joins them.

#define FOR_OWN(i, n) for (int i = get_local_id(0); i < (n); i += GROUP)

// The sum of every work-item's value.
static float group_sum(local float *shared, float own) {
    int item = get_local_id(0);
    shared[item] = own;
    for (int reach = GROUP / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < reach) shared[item] += shared[item + reach];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return shared[0];
}

// Of two indices, the one with the larger magnitude, or else the earlier.
static int larger(global const float *x, int incx, int i, int j) {
    float left = fabs(x[i * incx]), right = fabs(x[j * incx]);
    return left == right ? min(i, j) : left > right ? i : j;
}

// The first index of the largest magnitude, or 0 if there are no elements.
static int group_largest(local int *shared, int n, global const float *x, int incx) {
    int item = get_local_id(0), best = 0;
    FOR_OWN(i, n) best = larger(x, incx, best, i);
    shared[item] = best;
    for (int reach = GROUP / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < reach && n > 0) {
            shared[item] = larger(x, incx, shared[item], shared[item + reach]);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return shared[0];
}
