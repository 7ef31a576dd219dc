// WGSL has no float64, so a `Wide` is the sum of two floats: about 44 bits.
// llvmpipe ends an invocation's loops after 65,535 turns in all, so these kernels loop sparingly.
alias Wide = vec2<f32>;

// Each kernel defines `work`. A grid's axis ends at 65,535 groups, so they are numbered along two.
@compute @workgroup_size(GROUP)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_id) item: vec3<u32>,
) {
    zero = item.y + group.z;
    work(i32(group.y * groups.x + group.x), i32(item.x));
}

// Compilers simplify (a + b) - a to b. They cannot see through a zero that comes from the launch.
// One from a uniform would not do: llvmpipe compiles uniforms in.
var<private> zero: u32;

fn kept(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) ^ zero);
}

// A compiler may assume that no float is a NaN or an infinity, so these go by the bits.
fn is_finite(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7f800000u) != 0x7f800000u;
}

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u;
}

fn nan() -> f32 {
    return bitcast<f32>(0x7fc00000u ^ zero);
}

fn wide(x: f32) -> Wide {
    return Wide(x, 0.0);
}

fn exact_sum(a: f32, b: f32) -> Wide {
    let sum = kept(a + b);
    let taken = kept(sum - a);
    return Wide(sum, kept(a - kept(sum - taken)) + kept(b - taken));
}

// The nearest float of 12 bits. What is left has 12 too, so their products are exact, fused or not.
fn upper(x: f32) -> f32 {
    return bitcast<f32>((bitcast<u32>(x) + 0x800u) & 0xfffff000u);
}

fn exact_product(a: f32, b: f32) -> Wide {
    let product = kept(a * b);
    let x = Wide(upper(a), kept(a - upper(a)));
    let y = Wide(upper(b), kept(b - upper(b)));
    return Wide(product, kept(kept(kept(x.x * y.x - product) + x.x * y.y) + x.y * y.x) + x.y * y.y);
}

fn plus(a: Wide, b: Wide) -> Wide {
    let high = exact_sum(a.x, b.x);
    return exact_sum(high.x, kept(kept(high.y) + kept(a.y + b.y)));
}

fn times(a: Wide, b: Wide) -> Wide {
    let high = exact_product(a.x, b.x);
    return exact_sum(high.x, kept(kept(high.y) + kept(a.x * b.y + a.y * b.x)));
}

fn over(a: Wide, b: Wide) -> Wide {
    let guess = kept(a.x / b.x);
    return exact_sum(guess, kept(plus(a, -times(b, wide(guess))).x / b.x));
}

fn root(a: Wide) -> Wide {
    let guess = kept(sqrt(a.x));
    return exact_sum(guess, kept(plus(a, -exact_product(guess, guess)).x / (2.0 * guess)));
}

// e^x is `fraction` times 2^`exponent`. Kept apart, the fraction's low part cannot underflow.
struct Power { fraction: Wide, exponent: i32 }

// For x of 0 or less.
fn power(x: Wide) -> Power {
    if (!is_finite(x.x) || x.x < -170.0) {
        return Power(wide(0.0), 0);
    }
    let turns = round(x.x * 1.442695);
    let rest = plus(x, times(wide(-turns), Wide(0.6931471824645996, -1.9046542121259336e-9)));
    // Taylor's series. From the sixth power on, the terms are so small that floats serve.
    let r = rest.x;
    var sum = wide(1.0 / 720 + r * (1.0 / 5040 + r * (1.0 / 40320 + r * (1.0 / 362880))));
    sum = plus(Wide(0.008333333767950535, -4.34617203337595e-10), times(sum, rest));
    sum = plus(Wide(0.0416666679084301, -1.2417634698280722e-09), times(sum, rest));
    sum = plus(Wide(0.1666666716337204, -4.967053879312289e-09), times(sum, rest));
    sum = plus(wide(0.5), times(sum, rest));
    sum = plus(wide(1.0), times(sum, rest));
    sum = plus(wide(1.0), times(sum, rest));
    return Power(sum, i32(turns));
}

// x times 2^exponent. A subnormal result is made as an integer, since arithmetic may flush it.
fn scaled(x: f32, exponent: i32) -> f32 {
    if (exponent_of(x) + exponent < -126) {
        let steps = round(in_two_steps(abs(x), clamp(exponent + 149, -250, 250)));
        return bitcast<f32>(u32(steps) | (bitcast<u32>(x) & 0x80000000u));
    }
    return in_two_steps(x, exponent);
}

// 2^exponent need not be a normal float.
fn in_two_steps(x: f32, exponent: i32) -> f32 {
    let first = bitcast<f32>((127 + exponent / 2) << 23u);
    return kept(x * first) * bitcast<f32>((127 + exponent - exponent / 2) << 23u);
}

// -127 for a zero or a subnormal.
fn exponent_of(x: f32) -> i32 {
    return i32((bitcast<u32>(x) >> 23u) & 0xffu) - 127;
}

// x times 2^exponent, which is right for a subnormal x even where those are flushed.
fn rescaled(x: f32, exponent: i32) -> f32 {
    if (exponent_of(x) > -127) {
        return in_two_steps(x, exponent);
    }
    let steps = f32(bitcast<u32>(x) & 0x7fffffu);
    return in_two_steps(select(steps, -steps, bitcast<i32>(x) < 0), max(exponent - 149, -250));
}

fn whole(p: Power) -> Wide {
    return Wide(in_two_steps(p.fraction.x, p.exponent), in_two_steps(p.fraction.y, p.exponent));
}
