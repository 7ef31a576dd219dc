fn apply(a: u32N) -> u32N {
    return firstTrailingBit(a);
}
