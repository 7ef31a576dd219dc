fn apply(a: u32N) -> u32N {
    return countOneBits(a);
}
