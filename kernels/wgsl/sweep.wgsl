// In a sweep, a vector's operands and outputs pass through these, and not through buffers.
var<private> ulpmap_operands: array<u32, ULPMAP_WIDTH>;
var<private> ulpmap_outputs: array<u32, ULPMAP_WIDTH>;
