fn apply(a: f32, b: f32) -> u32 {
    return pack2x16unorm(vec2(a, b));
}
