// The judge's entry points in WGSL. entries.cl is its twin.

@compute @workgroup_size(GROUP)
fn ulpmap_screen(@builtin(local_invocation_index) me: u32, @builtin(workgroup_id) group: vec3u) {
    screen_slice(me, group.x, group.y);
}

@compute @workgroup_size(GROUP)
fn ulpmap_gather(@builtin(global_invocation_id) item: vec3<u32>) {
    gather_picks(item.x);
}

@compute @workgroup_size(GROUP)
fn ulpmap_audit(@builtin(global_invocation_id) item: vec3<u32>) {
    show_value(item.x);
}
