fn apply(a: f32N) -> f32N {
    return exp2(a);
}
