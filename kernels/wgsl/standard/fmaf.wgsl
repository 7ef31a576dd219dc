fn apply(a: f32N, b: f32N, c: f32N) -> f32N {
    return fma(a, b, c);
}
