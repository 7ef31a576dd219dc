const ULPMAP_WIDTH = 4u;

alias f32N = vec4<f32>;
alias i32N = vec4<i32>;
alias u32N = vec4<u32>;

fn ulpmap_load(first: u32) -> u32N {
    return u32N(
        ulpmap_operands[first],
        ulpmap_operands[first + 1u],
        ulpmap_operands[first + 2u],
        ulpmap_operands[first + 3u],
    );
}

fn ulpmap_store(first: u32, bits: u32N) {
    ulpmap_outputs[first] = bits.x;
    ulpmap_outputs[first + 1u] = bits.y;
    ulpmap_outputs[first + 2u] = bits.z;
    ulpmap_outputs[first + 3u] = bits.w;
}
