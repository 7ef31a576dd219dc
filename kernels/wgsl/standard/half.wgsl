// Not quantizeToF16, which on Vulkan must flush float16's subnormals.
fn apply(a: f32) -> f32 {
    return unpack2x16float(pack2x16float(vec2(a, 0.0))).x;
}
