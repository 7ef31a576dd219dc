fn apply(a: f32N) -> f32N {
    return frexp(a).fract;
}
