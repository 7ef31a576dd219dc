fn apply(a: f32N) -> f32N {
    return fract(a);
}
