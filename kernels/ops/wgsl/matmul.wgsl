struct Call {
    batch: i32, m: i32, n: i32, k: i32,
    a_batch: i32, a_row: i32, a_column: i32, b_batch: i32, b_row: i32, b_column: i32,
}
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
@group(0) @binding(3) var<uniform> call: Call;

fn work(group: i32, item: i32) {
    let flat = group * GROUP + item;
    if (flat >= call.batch * call.m * call.n) {
        return;
    }
    let z = flat / (call.m * call.n);
    let row = z * call.a_batch + flat / call.n % call.m * call.a_row;
    let column = z * call.b_batch + flat % call.n * call.b_column;
    var sum = summed(row, column, 0);
    var exponent = 0;
    if (!is_finite(sum.x)) {  // A partial sum may have overflowed, where the whole would not.
        sum = summed(row, column, -32);
        exponent = 64;
    } else if (exponent_of(sum.x) < -90) {  // Operands or products may have been flushed.
        let again = summed(row, column, 40);
        if (is_finite(again.x)) {
            sum = again;
            exponent = -80;
        }
    }
    out[flat] = select(sum.z, scaled(sum.x, exponent), is_finite(sum.x));
}

// Of the operands times 2^scale: a `Wide`, then the sum in plain floats, which has
// the right infinity or NaN where the `Wide` is not finite.
fn summed(row: i32, column: i32, scale: i32) -> vec3<f32> {
    var sum = vec3(0.0);
    for (var p = 0; p < call.k; p += 4) {
        sum = with_term(sum, row, column, p, scale);
        sum = with_term(sum, row, column, p + 1, scale);
        sum = with_term(sum, row, column, p + 2, scale);
        sum = with_term(sum, row, column, p + 3, scale);
    }
    return sum;
}

fn with_term(sum: vec3<f32>, row: i32, column: i32, p: i32, scale: i32) -> vec3<f32> {
    if (p >= call.k) {
        return sum;
    }
    var pair = vec2(a[row + p * call.a_column], b[column + p * call.b_row]);
    if (scale != 0) {
        pair = vec2(rescaled(pair.x, scale), rescaled(pair.y, scale));
    }
    let product = exact_product(pair.x, pair.y);
    return vec3(plus(sum.xy, product), sum.z + product.x);
}
