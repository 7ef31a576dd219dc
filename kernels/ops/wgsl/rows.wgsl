// softmax, layer_norm and rms_norm. An item is one line: a row, or with AXIS -2 a column.
struct Call {
    batch: i32, m: i32, n: i32, eps: f32, x_batch: i32, x_row: i32, x_column: i32,
}
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;
@group(0) @binding(2) var<uniform> call: Call;

// Where a line begins and how it steps, in x and in out.
struct Line { start: vec2<i32>, step: vec2<i32>, count: i32 }

fn items() -> i32 {
    return call.batch * select(call.n, call.m, AXIS == -1);
}

fn item(number: i32) {
    let lines = items() / call.batch;
    let down = vec2(call.x_row, call.n);
    let along = vec2(call.x_column, 1);
    let first = number / lines * vec2(call.x_batch, call.m * call.n);
    let start = first + number % lines * select(along, down, AXIS == -1);
    let line = Line(start, select(down, along, AXIS == -1), call.m * call.n / lines);
    if (OP_SOFTMAX == 1) {
        softmax(line);
    } else {
        norm(line);
    }
}

fn at(line: Line, p: i32) -> f32 {
    return x[line.start.x + p * line.step.x];
}

fn softmax(line: Line) {
    var top = at(line, 0);
    for (var p = 1; p < line.count; p++) {
        top = max(top, at(line, p));
    }
    var sum = wide(0.0);
    for (var p = 0; p < line.count; p++) {
        sum = plus(sum, whole(power(exact_sum(at(line, p), -top))));
    }
    for (var p = 0; p < line.count; p++) {
        let share = power(exact_sum(at(line, p), -top));
        out[line.start.y + p * line.step.y] = scaled(over(share.fraction, sum).x, share.exponent);
    }
}

fn norm(line: Line) {
    let count = wide(f32(line.count));
    // Measured from the first element, so that a large offset costs no bits.
    let origin = select(0.0, at(line, 0), OP_LAYER_NORM == 1);
    var mean = wide(0.0);
    if (OP_LAYER_NORM == 1) {
        for (var p = 0; p < line.count; p++) {
            mean = plus(mean, exact_sum(at(line, p), -origin));
        }
        mean = over(mean, count);
    }
    var squares = wide(0.0);
    for (var p = 0; p < line.count; p++) {
        let centred = plus(exact_sum(at(line, p), -origin), -mean);
        squares = plus(squares, times(centred, centred));
    }
    let deviation = root(plus(over(squares, count), wide(call.eps)));
    for (var p = 0; p < line.count; p++) {
        let centred = plus(exact_sum(at(line, p), -origin), -mean);
        out[line.start.y + p * line.step.y] = over(centred, deviation).x;
    }
}
