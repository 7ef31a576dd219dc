// WGSL allows a - b * trunc(a / b) with each step rounded, where C's fmod is exact.
fn apply(a: f32N, b: f32N) -> f32N {
    return a % b;
}
