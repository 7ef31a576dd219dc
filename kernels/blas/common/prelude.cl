// A kernel takes its CBLAS routine's arguments, with a choice as its first letter. The host defines
// GROUP, a power of two, and starts at least one work-item for each element that is written.

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void

// Where element i of n lies. With a negative stride, the first element lies last.
static int at(int i, int n, int inc) {
    return (inc < 0 ? i - (n - 1) : i) * inc;
}

// The steps from one row to the next, and from one column to the next.
typedef struct { int down, across; } Steps;

static Steps steps(int layout, int trans, int ld) {
    bool by_columns = (layout == 'c') == (trans == 'N');
    Steps found = {by_columns ? 1 : ld, by_columns ? ld : 1};
    return found;
}

static int cell(Steps s, int i, int j) {
    return i * s.down + j * s.across;
}

static bool in_triangle(int uplo, int i, int j) {
    return uplo == 'U' ? i <= j : i >= j;
}

// Where element (i, j) of a symmetric matrix is stored.
static int mirrored(Steps s, int uplo, int i, int j) {
    return in_triangle(uplo, i, j) ? cell(s, i, j) : cell(s, j, i);
}

// This work-item's element of a matrix. False if it has none.
static bool own_element(int rows, int columns, int *i, int *j) {
    int item = get_global_id(0);
    if (item >= rows * columns) return false;
    *i = item % rows;
    *j = item / rows;
    return true;
}

// Row i of A times row j of B. At alpha = 0, neither is read.
static float row_product(float alpha, int k, global const float *a, Steps sa, int i,
                         global const float *b, Steps sb, int j) {
    float sum = 0;
    for (int p = 0; p < k && alpha != 0; p++) sum += a[cell(sa, i, p)] * b[cell(sb, j, p)];
    return sum;
}

// At beta = 0, the old value is not read.
static void update(global float *out, float alpha, float sum, float beta) {
    *out = beta == 0 ? alpha * sum : alpha * sum + beta * *out;
}

static void rotate_pair(global float *x, global float *y,
                        float h11, float h21, float h12, float h22) {
    float old_x = *x, old_y = *y;
    *x = h11 * old_x + h12 * old_y;
    *y = h21 * old_x + h22 * old_y;
}
