struct Call { batch: i32, m: i32, n: i32, x_batch: i32, x_row: i32, x_column: i32 }
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;
@group(0) @binding(2) var<uniform> call: Call;

const ROOT_8_OVER_PI = Wide(1.5957691669464111, -4.534068054340423e-8);
const CUBIC = Wide(0.044714998453855515, 1.5461444347053543e-9);
const ONE_OVER_ROOT_2_PI = Wide(0.3989422917366028, -1.1335170135851058e-8);

fn work(group: i32, item: i32) {
    let flat = group * GROUP + item;
    if (flat >= call.batch * call.m * call.n) {
        return;
    }
    let row = flat / call.n;
    let value = x[row / call.m * call.x_batch + row % call.m * call.x_row + flat % call.n * call.x_column];
    if (is_nan(value) || value > 200.0) {
        out[flat] = value;
    } else if (value < -200.0) {
        out[flat] = bitcast<f32>(0x80000000u ^ zero);
    } else if (exponent_of(value) < -64) {
        out[flat] = scaled(rescaled(value, 64), -65);
    } else if (OP_SILU == 1) {
        out[flat] = gated(value, wide(value));
    } else if (FORM_TANH == 1) {
        let cube = times(exact_product(value, value), wide(value));
        out[flat] = gated(value, times(ROOT_8_OVER_PI, plus(wide(value), times(CUBIC, cube))));
    } else {
        out[flat] = gelu(value);
    }
}

// value * sigmoid(gate).
fn gated(value: f32, gate: Wide) -> f32 {
    let small = power(select(-gate, gate, gate.x < 0.0));
    let quotient = over(wide(value), plus(wide(1.0), whole(small)));
    return select(quotient.x, scaled(times(quotient, small.fraction).x, small.exponent), gate.x < 0.0);
}

// The normal distribution by its series near 0, and by Laplace's continued fraction in the tails.
fn gelu(value: f32) -> f32 {
    let square = exact_product(value, value);
    let bell = power(square * -0.5);
    let density = Power(times(bell.fraction, ONE_OVER_ROOT_2_PI), bell.exponent);
    if (abs(value) < 3.0) {
        var sum = wide(1.0);
        for (var odd = 71; odd > 1; odd -= 2) {
            sum = plus(wide(1.0), over(times(sum, square), wide(f32(odd))));
        }
        return times(wide(value), plus(wide(0.5), times(times(whole(density), wide(value)), sum))).x;
    }
    var fraction = wide(abs(value));
    for (var term = 40; term > 0; term--) {
        fraction = plus(wide(abs(value)), over(wide(f32(term)), fraction));
    }
    let tail = Power(times(wide(value), over(density.fraction, fraction)), density.exponent);
    return select(plus(wide(value), -whole(tail)).x, scaled(tail.fraction.x, tail.exponent), value < 0.0);
}
