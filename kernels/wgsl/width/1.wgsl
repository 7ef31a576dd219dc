const ULPMAP_WIDTH = 1u;

alias f32N = f32;
alias i32N = i32;
alias u32N = u32;

fn ulpmap_load(first: u32) -> u32N {
    return ulpmap_operands[first];
}

fn ulpmap_store(first: u32, bits: u32N) {
    ulpmap_outputs[first] = bits;
}
