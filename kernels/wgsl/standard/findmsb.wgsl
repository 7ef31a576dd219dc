fn apply(a: u32N) -> u32N {
    return firstLeadingBit(a);
}
