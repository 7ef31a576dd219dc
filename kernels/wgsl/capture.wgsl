// Evaluates one vector an invocation. Operands come from a buffer, one row for each, so that the
// compiler cannot fold them. WGSL has no preprocessor: the host fills in what follows a dollar sign.
@group(0) @binding(0) var<storage, read> ulpmap_operands: array<u32>;
@group(0) @binding(1) var<storage, read_write> ulpmap_outputs: array<u32>;

@compute @workgroup_size($launch_size)
fn ulpmap_run(@builtin(global_invocation_id) item: vec3<u32>) {
    ulpmap_evaluate(item.x * ULPMAP_WIDTH, arrayLength(&ulpmap_outputs));
}
