fn apply(a: u32N, b: u32N) -> u32N {
    return insertBits(a, b, 8u, 8u);
}
