// Calls a function that takes vectors. The result's type is stated, or any would pass as bits.
fn ulpmap_operand(first: u32) -> ${takes}N {
    return bitcast<${takes}N>(ulpmap_load(first));
}

fn ulpmap_evaluate(ulpmap_at: u32, ulpmap_row: u32) {
    let result: ${gives}N = $function($operands);
    ulpmap_store(ulpmap_at, bitcast<u32N>(result));
}
