fn apply(a: f32N, b: f32N) -> f32N {
    return atan2(a, b);
}
