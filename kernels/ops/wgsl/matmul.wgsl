struct Call {
    batch: i32, m: i32, n: i32, k: i32,
    a_batch: i32, a_row: i32, a_column: i32, b_batch: i32, b_row: i32, b_column: i32,
}
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
@group(0) @binding(3) var<uniform> call: Call;

fn items() -> i32 {
    return call.batch * call.m * call.n;
}

fn item(flat: i32) {
    let z = flat / (call.m * call.n);
    let row = z * call.a_batch + flat / call.n % call.m * call.a_row;
    let column = z * call.b_batch + flat % call.n * call.b_column;
    var sum = wide(0.0);
    for (var p = 0; p < call.k; p++) {
        sum = plus(sum, exact_product(a[row + p * call.a_column], b[column + p * call.b_row]));
    }
    out[flat] = sum.x;
}
