fn apply(a: u32N) -> u32N {
    return extractBits(a, 8u, 8u);
}
