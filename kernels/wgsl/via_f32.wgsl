// Exact widening of a narrow format to float32, and rounding back. ../opencl/via_f32.cl explains.
fn $WIDENED(bits: u32N) -> u32N {
    let size = bits & u32N($NARROW_SIGN - 1u);
    let moved = size << u32N(23u - $NARROW_FRACTION_WIDTH);
    var wide = moved + ((127u - $NARROW_BIAS) << 23u);
    if ($NARROW_BIAS < 127u) {
        let scale = ($NARROW_BIAS + $NARROW_FRACTION_WIDTH - 1u) << 23u;
        let is_subnormal = (size >> u32N($NARROW_FRACTION_WIDTH)) == u32N(0u);
        wide = select(wide, bitcast<u32N>(f32N(size)) - scale, is_subnormal);
        wide = select(wide, size, size == u32N(0u));
    }
    wide = select(wide, moved | u32N(0x7f800000u), size > u32N($NARROW_LARGEST_BITS));
    wide = select(wide, wide | u32N(0x00400000u), size > u32N($NARROW_TOP));
    return wide | ((bits & u32N($NARROW_SIGN)) << u32N(32u - $NARROW_WIDTH));
}

fn $ROUNDED(bits: u32N) -> u32N {
    let size = bits & u32N(0x7fffffffu);
    let field = clamp(size >> u32N(23u), u32N(1u), u32N(128u - $NARROW_BIAS));
    let dropped = min(151u - $NARROW_FRACTION_WIDTH - $NARROW_BIAS - field, u32N(31u));
    let rebased = size - ((field - 1u) << u32N(23u));
    let under_half = (u32N(1u) << (dropped - 1u)) - 1u;
    let nearest = (rebased + under_half + ((rebased >> dropped) & u32N(1u))) >> dropped;
    let steps = min(nearest, u32N($NARROW_LARGEST_BITS + 1u));
    let number = steps | ((bits >> u32N(31u)) << u32N($NARROW_WIDTH - 1u));
    let is_nan = (size > u32N(0x7f800000u)) | (steps > u32N($NARROW_TOP));
    return select(number, u32N($NARROW_QUIET_NAN), is_nan);
}
