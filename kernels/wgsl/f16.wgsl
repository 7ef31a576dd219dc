// WGSL's own f16, to and from its bits. naga cannot bitcast it, so these go through exact conversions.
alias f16N = $vector;

fn ulpmap_from_f16(bits: u32N) -> f16N {
    return f16N($unpacked);
}

fn ulpmap_to_f16(a: f16N) -> u32N {
    return u32N($packed);
}
