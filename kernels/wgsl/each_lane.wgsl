// Calls a function that takes scalars, on each lane of a vector.
fn ulpmap_operand(lane: u32) -> $takes {
    return bitcast<$takes>(ulpmap_operands[lane]);
}

fn ulpmap_evaluate(ulpmap_first: u32, ulpmap_row: u32) {
    for (var ulpmap_at = ulpmap_first; ulpmap_at < ulpmap_first + ULPMAP_WIDTH; ulpmap_at++) {
        let result: $gives = $function($operands);
        ulpmap_outputs[ulpmap_at] = bitcast<u32>(result);
    }
}
