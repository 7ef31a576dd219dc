// softmax, layer_norm and rms_norm. One group works on one line: a row, or with AXIS -2 a column.
struct Call {
    batch: i32, m: i32, n: i32, eps: f32, x_batch: i32, x_row: i32, x_column: i32,
}
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;
@group(0) @binding(2) var<uniform> call: Call;

var<workgroup> parts: array<Wide, GROUP>;

// Where a line begins and how it steps, in x and in out; and this invocation's first element.
struct Line { start: vec2<i32>, step: vec2<i32>, count: i32, item: i32 }

fn work(group: i32, item: i32) {
    let lines = select(call.n, call.m, AXIS == -1);
    if (group >= call.batch * lines) {
        return;
    }
    let down = vec2(call.x_row, call.n);
    let along = vec2(call.x_column, 1);
    let first = group / lines * vec2(call.x_batch, call.m * call.n);
    let start = first + group % lines * select(along, down, AXIS == -1);
    let line = Line(start, select(down, along, AXIS == -1), call.m * call.n / lines, item);
    if (OP_SOFTMAX == 1) {
        softmax(line);
    } else {
        norm(line);
    }
}

fn at(line: Line, p: i32) -> f32 {
    return x[line.start.x + p * line.step.x];
}

// The group's sum, or the largest of each part. The order is fixed, so the bits are too.
fn combined(item: i32, mine: Wide, is_max: bool) -> Wide {
    parts[item] = mine;
    workgroupBarrier();
    var all = parts[0];
    for (var i = 1; i < GROUP; i++) {
        all = select(plus(all, parts[i]), max(all, parts[i]), is_max);
    }
    workgroupBarrier();
    return all;
}

fn softmax(line: Line) {
    // The highest finite score; and 1 if there is one, or 2 if a NaN or +inf spoils the line.
    var seen = vec2(-3.4028234e38, 0.0);
    for (var p = line.item; p < line.count; p += GROUP) {
        let score = at(line, p);
        if (is_finite(score)) {
            seen = max(seen, vec2(score, 1.0));
        } else if (bitcast<u32>(score) != 0xff800000u) {
            seen.y = 2.0;
        }
    }
    seen = combined(line.item, seen, true);
    var sum = wide(0.0);
    for (var p = line.item; p < line.count; p += GROUP) {
        sum = plus(sum, whole(power(exact_sum(at(line, p), -seen.x))));
    }
    sum = combined(line.item, sum, false);
    for (var p = line.item; p < line.count; p += GROUP) {
        let share = power(exact_sum(at(line, p), -seen.x));
        let result = scaled(over(share.fraction, sum).x, share.exponent);
        out[line.start.y + p * line.step.y] = select(nan(), result, seen.y == 1.0);
    }
}

fn norm(line: Line) {
    var highest = -127;
    for (var p = line.item; p < line.count; p += GROUP) {
        highest = max(highest, exponent_of(at(line, p)));
    }
    highest = i32(combined(line.item, wide(f32(highest)), true).x);
    // The largest element is scaled to about 1, so that no square overflows or is flushed.
    let scale = -highest;
    let count = exact_sum(f32(line.count & ~0xfff), f32(line.count & 0xfff));
    // Measured from the first element, so that a large offset costs no bits.
    let origin = select(0.0, rescaled(at(line, 0), scale), OP_LAYER_NORM == 1);
    var mean = wide(0.0);
    if (OP_LAYER_NORM == 1) {
        for (var p = line.item; p < line.count; p += GROUP) {
            mean = plus(mean, exact_sum(rescaled(at(line, p), scale), -origin));
        }
        mean = over(combined(line.item, mean, false), count);
    }
    var squares = wide(0.0);
    for (var p = line.item; p < line.count; p += GROUP) {
        let centred = plus(exact_sum(rescaled(at(line, p), scale), -origin), -mean);
        squares = plus(squares, times(centred, centred));
    }
    let variance = over(combined(line.item, squares, false), count);
    // The deviation has a scale of its own, since eps may be far larger than the variance.
    let own = min(scale, -exponent_of(call.eps) / 2);
    let shrunk = whole(Power(variance, max(2 * (own - scale), -250)));
    let deviation = root(plus(shrunk, wide(max(in_two_steps(call.eps, max(2 * own, -250)), 0x1p-120f))));
    for (var p = line.item; p < line.count; p += GROUP) {
        let centred = plus(exact_sum(rescaled(at(line, p), scale), -origin), -mean);
        let result = scaled(over(centred, deviation).x, own - scale);
        out[line.start.y + p * line.step.y] = select(result, nan(), highest == 128);
    }
}
