fn apply(a: f32N, b: f32N) -> f32N {
    return a + b;
}
