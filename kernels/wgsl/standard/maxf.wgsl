// WGSL defines the builtin as the catalogue does: b if a < b, else a.
fn apply(a: f32N, b: f32N) -> f32N {
    return max(a, b);
}
