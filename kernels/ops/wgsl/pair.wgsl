// add and concat.
struct Call {
    batch: i32, m: i32, n: i32, k: i32,
    a_batch: i32, a_row: i32, a_column: i32, b_batch: i32, b_row: i32, b_column: i32,
}
@group(0) @binding(0) var<storage, read> a: array<u32>;
@group(0) @binding(1) var<storage, read> b: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;
@group(0) @binding(3) var<uniform> call: Call;

// The output's rows and columns.
fn extent() -> vec2<i32> {
    return vec2(call.m, call.n) + select(vec2(call.k, 0), vec2(0, call.k), AXIS == -1);
}

fn work(group: i32, item: i32) {
    let flat = group * GROUP + item;
    if (flat >= call.batch * extent().x * extent().y) {
        return;
    }
    let row = flat / extent().y;
    let place = vec3(row / extent().x, row % extent().x, flat % extent().y);
    let in_a = vec3(call.a_batch, call.a_row, call.a_column);
    let in_b = vec3(call.b_batch, call.b_row, call.b_column);
    if (OP_ADD == 1) {
        out[flat] = bitcast<u32>(added(bitcast<f32>(a[dot(place, in_a)]), bitcast<f32>(b[dot(place, in_b)])));
    } else if (place.y < call.m && place.z < call.n) {
        out[flat] = a[dot(place, in_a)];
    } else {
        out[flat] = b[dot(place - select(vec3(0, call.m, 0), vec3(0, 0, call.n), AXIS == -1), in_b)];
    }
}

// Small operands are scaled up first, since a device may flush subnormals.
fn added(left: f32, right: f32) -> f32 {
    if (max(exponent_of(left), exponent_of(right)) < -100) {
        return scaled(rescaled(left, 64) + rescaled(right, 64), -64);
    }
    return left + right;
}
