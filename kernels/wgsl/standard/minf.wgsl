// WGSL defines the builtin as the catalogue does: b if b < a, else a.
fn apply(a: f32N, b: f32N) -> f32N {
    return min(a, b);
}
