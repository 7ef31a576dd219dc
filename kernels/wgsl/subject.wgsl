// Evaluates a unary function on whole blocks. It fills vectors as ../opencl/sweep/subject.cl does.
@group(0) @binding(0) var<storage, read> ulpmap_specs: array<u32>;
@group(0) @binding(3) var<storage, read_write> ulpmap_blocks: array<u32>;

fn ulpmap_mix(bits: u32) -> u32 {
    var x = (bits ^ (bits >> 16u)) * 0x85ebca6bu;
    x = (x ^ (x >> 13u)) * 0xc2b2ae35u;
    return x ^ (x >> 16u);
}

@compute @workgroup_size($group)
fn ulpmap_run(@builtin(local_invocation_index) me: u32, @builtin(workgroup_id) group: vec3<u32>) {
    let start = group.x * $group * $turns + me;
    var rows: array<u32, ULPMAP_WIDTH>;
    var bases: array<u32, ULPMAP_WIDTH>;
    var scrambles: array<u32, ULPMAP_WIDTH>;
    for (var lane = 0u; lane < ULPMAP_WIDTH; lane++) {
        let member = (lane + start / 4096u) % $set_size;
        rows[lane] = group.y * $set_size + member;
        bases[lane] = ulpmap_specs[rows[lane] * $spec_words];
        scrambles[lane] = ulpmap_mix(bases[lane] + member) % $block_lanes;
    }
    for (var item = start; item < start + $group * $turns; item += $group) {
        var offsets: array<u32, ULPMAP_WIDTH>;
        for (var lane = 0u; lane < ULPMAP_WIDTH; lane++) {
            let adjacent = item * ULPMAP_WIDTH + lane;
            offsets[lane] = select(item ^ scrambles[lane], adjacent, $set_size == 1);
            ulpmap_operands[lane] = bases[lane] + offsets[lane];
        }
        ulpmap_evaluate(0u, 0u);
        for (var lane = 0u; lane < ULPMAP_WIDTH; lane++) {
            if (offsets[lane] < $block_lanes) {
                ulpmap_blocks[rows[lane] * $block_lanes + offsets[lane]] = ulpmap_outputs[lane];
            }
        }
    }
}
