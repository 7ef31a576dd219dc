fn apply(a: f32N) -> f32N {
    return a * 0.5;
}
