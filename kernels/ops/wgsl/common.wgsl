// WGSL has no float64, so a `Wide` is the sum of two floats: about 44 bits. Each kernel defines
// `item`, which `main` calls with each number below `items()`.
alias Wide = vec2<f32>;

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    zero = id.y;
    for (var number = i32(id.x); number < items(); number += i32(groups.x) * GROUP) {
        item(number);
    }
}

// Compilers simplify (a + b) - a to b. They cannot see through a zero that comes from the launch.
// One from a uniform would not do: llvmpipe compiles uniforms in.
var<private> zero: u32;

fn kept(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) ^ zero);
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
    if (x.x < -170.0) {
        return Power(wide(0.0), 0);
    }
    let turns = round(x.x * 1.442695);
    let rest = plus(x, times(wide(-turns), Wide(0.6931471824645996, -1.9046542121259336e-9)));
    var sum = wide(1.0);
    for (var term = 12; term > 0; term--) {
        sum = plus(wide(1.0), over(times(sum, rest), wide(f32(term))));
    }
    return Power(sum, i32(turns));
}

// In two steps, since 2^exponent need not be a normal float.
fn scaled(x: f32, exponent: i32) -> f32 {
    let first = bitcast<f32>((127 + exponent / 2) << 23u);
    return kept(x * first) * bitcast<f32>((127 + exponent - exponent / 2) << 23u);
}

fn whole(p: Power) -> Wide {
    return Wide(scaled(p.fraction.x, p.exponent), scaled(p.fraction.y, p.exponent));
}
