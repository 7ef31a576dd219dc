fn apply(a: u32) -> f32 {
    return unpack2x16float(a).x;
}
