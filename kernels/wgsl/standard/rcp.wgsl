fn apply(a: f32N) -> f32N {
    return 1.0 / a;
}
