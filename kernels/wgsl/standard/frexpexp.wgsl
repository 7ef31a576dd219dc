fn apply(a: f32N) -> u32N {
    return bitcast<u32N>(frexp(a).exp);
}
