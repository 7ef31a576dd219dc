// What the judge's shared files need from WGSL. primitives.cl is its twin, and says what each does.

@group(0) @binding(0) var<storage, read> specs: array<u32>;
@group(0) @binding(1) var<storage, read> table: array<u32>;
@group(0) @binding(2) var<storage, read> limits: array<u32>;
@group(0) @binding(3) var<storage, read_write> outputs: array<vec4<i32>>;
@group(0) @binding(4) var<storage, read_write> slice_picks: array<u32>;
@group(0) @binding(5) var<storage, read_write> results: array<atomic<u32>>;
@group(0) @binding(6) var<storage, read_write> deferred: array<u32>;
@group(0) @binding(7) var<storage, read> table_by_fours: array<vec4<i32>>;
var<workgroup> totals: array<atomic<u32>, TOTALS>;

alias Limbs = vec4<i32>;
// The low word, then the high word.
alias Wide = vec2<u32>;

const POSITIONS = 0u;

fn group_barrier() { workgroupBarrier(); }
fn as_int(bits: u32) -> i32 { return bitcast<i32>(bits); }
fn as_uint(value: i32) -> u32 { return bitcast<u32>(value); }
fn splat(value: u32) -> u32 { return value; }
fn splat_int(value: i32) -> i32 { return value; }
fn splat_mask(condition: bool) -> bool { return condition; }
fn lane_of(vector: u32, lane: u32) -> u32 { return vector; }
fn preceding(before: u32, vector: u32) -> u32 { return before; }
fn leading_zeros(a: u32) -> u32 { return countLeadingZeros(a); }
fn highest_bit(bits: u32) -> u32 { return firstLeadingBit(bits); }

fn high_product(a: u32, b: u32) -> u32 {
    let across = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let back = (a & 0xffffu) * (b >> 16u) + (across & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (across >> 16u) + (back >> 16u);
}

fn load_table(at: u32) -> u32 { return table[at]; }
fn load_output(at: u32) -> u32 { return as_uint(outputs[at >> 2u][at & 3u]); }
fn load_outputs(at: u32) -> u32 { return load_output(at); }
fn load_four_outputs(at: u32) -> Limbs { return outputs[at >> 2u]; }
fn load_limbs(at: u32) -> Limbs { return table_by_fours[at >> 2u]; }

fn add_total(index: u32, amount: u32) -> u32 { return atomicAdd(&totals[index], amount); }
fn raise_total(index: u32, value: u32) { atomicMax(&totals[index], value); }
fn get_total(index: u32) -> u32 { return atomicLoad(&totals[index]); }
fn set_total(index: u32, value: u32) { atomicStore(&totals[index], value); }
fn add_result(index: u32, amount: u32) -> u32 { return atomicAdd(&results[index], amount); }
fn raise_result(index: u32, value: u32) { atomicMax(&results[index], value); }
fn set_result(index: u32, value: u32) { atomicStore(&results[index], value); }

fn wide(high: u32, low: u32) -> Wide { return Wide(low, high); }
fn wide_of_int(value: i32) -> Wide { return wide(as_uint(value >> 31u), as_uint(value)); }
fn wide_high(a: Wide) -> u32 { return a.y; }
fn wide_low(a: Wide) -> u32 { return a.x; }
fn wide_add(a: Wide, b: Wide) -> Wide { return wide(a.y + b.y + u32(a.x + b.x < a.x), a.x + b.x); }
fn wide_sub(a: Wide, b: Wide) -> Wide { return wide(a.y - b.y - u32(a.x < b.x), a.x - b.x); }

fn wide_less(a: Wide, b: Wide) -> bool {
    return select(as_int(a.y) < as_int(b.y), a.x < b.x, a.y == b.y);
}

fn wide_left(a: Wide, count: u32) -> Wide {
    let near = count & 31u;
    let high = (a.y << near) | ((a.x >> 1u) >> (31u - near));
    return select(wide(high, a.x << near), wide(a.x << near, 0u), count >= 32u);
}

fn wide_right(a: Wide, count: u32) -> Wide {
    let near = min(count, 63u) & 31u;
    let high = as_uint(as_int(a.y) >> near);
    let low = (a.x >> near) | ((a.y << 1u) << (31u - near));
    return select(wide(high, low), wide(as_uint(as_int(a.y) >> 31u), high), count >= 32u);
}

// The words are multiplied as unsigned numbers, and then corrected for each negative factor.
fn wide_times(a: Wide, fraction: i32) -> Wide {
    let factor = as_uint(fraction);
    let carried = wide(0u, high_product(a.x, factor));
    var upper = wide_add(wide(high_product(a.y, factor), a.y * factor), carried);
    upper.y -= select(0u, factor, as_int(a.y) < 0);
    upper = wide_sub(upper, select(Wide(), a, fraction < 0));
    return wide((upper.y << 1u) | (upper.x >> 31u), (upper.x << 1u) | ((a.x * factor) >> 31u));
}
