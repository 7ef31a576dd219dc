// The judge's entry points in C. entries.wgsl is its twin. Every entry point takes all the buffers.

#if HAS_SCREEN
// The first dimension counts slices, and the second counts blocks.
kernel void ulpmap_screen(ARGUMENTS)
{
    GROUP_SHARED uint totals[TOTALS];
    screen_slice(buffers, get_local_id(0), get_group_id(0), get_group_id(1));
#if WIDTH > 1 && defined(__AVX__)
    // The judge leaves small integers in the vector registers, and as floats they are subnormal.
    // PoCL's scalar log10 multiplies register lanes that it has not set, and such values there make
    // it take twice as long.
    __builtin_ia32_vzeroall();
#endif
}
#endif

#if !IS_FUSED
kernel void ulpmap_gather(ARGUMENTS)
{
    local uint *totals = 0;
    gather_picks(buffers, get_global_id(0));
}

kernel void ulpmap_audit(ARGUMENTS)
{
    local uint *totals = 0;
    show_value(buffers, get_global_id(0));
}
#endif
