// WGSL's conversion saturates, so out-of-range lanes show the compiler's clamp.
fn apply(a: f32N) -> u32N {
    return bitcast<u32N>(i32N(a));
}
