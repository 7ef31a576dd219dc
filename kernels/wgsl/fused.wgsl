// The function under test, as the judge calls it.
fn output_for(operand: u32) -> u32 {
    ulpmap_operands[0] = operand;
    ulpmap_evaluate(0u, 0u);
    return ulpmap_outputs[0];
}
