// Counting the places where a monotonic function's output steps backwards.
// sweeps/backward_steps.py does the same on the host, and compares the ends of neighbouring blocks.

// A number that should never fall as the operand's bits rise. The two zeros have the same one.
INLINE uint order_of(Item *item, uint out)
{
    uint size = out & OUT_MAGNITUDE_MASK;
    uint place = select(OUT_SIGN + size, OUT_SIGN - size, out >= OUT_SIGN);
    return select(place, ~place, item->direction == FALLING);
}

// Before a stretch: get the output just before it or, at the start of a block, its own first one.
INLINE void find_previous_output(BUFFERS, Item *item, uint first, uint opaque_zero)
{
    bool starts_block = first == item->base;
    if (item->direction == 0u && !starts_block) {
        return;
    }
    uint operand = first - select(1u, 0u, starts_block);
    if (IS_FUSED) {
        item->previous = output_for(operand) ^ opaque_zero;
    } else {
        item->previous = load_output(item->row * BLOCK_LANES + operand - item->base);
    }
    if (starts_block) {
        set_result(LAUNCH_WORDS + item->row * BLOCK_WORDS + BLOCK_FIRST_OUT, item->previous);
    }
}

// Look at each step into a lane of the batch's first vectors.
INLINE void count_steps_one_by_one(Item *item, Batch *batch, uint vectors)
{
    uint before = item->previous;
    ROLLED for (uint lane = 0u; lane < vectors * WIDTH; lane++) {
        uintN outs = batch->outs[lane / WIDTH];
        uint after = lane_of(outs, lane % WIDTH);
        uint offset = batch->first + lane - item->base;
        if (order_of(item, after) < order_of(item, before) && !is_nan_bits(before) &&
            !is_nan_bits(after) && offset > item->first && offset <= item->last) {
            item->backward_steps += 1u;
            item->first_backward = max(item->first_backward, ~offset);
        }
        before = after;
    }
}

// If `is_right`, every output equals its reference, so only the step into the batch can be wrong.
INLINE void count_backward_steps(Item *item, Batch *batch, bool is_right)
{
    // While the outputs keep their sign, each step forward is a small change of their bits.
    uint vectors = select(batch->vectors, 1u, is_right);
    bool bits_fall = (item->previous >= OUT_SIGN) != (item->direction == FALLING);
    uint forward = select(1u, 0xffffffffu, bits_fall);
    uintN before = splat(item->previous);
    uintN widest = splat(0u);
    UNROLLED for (uint n = 0u; n < vectors; n++) {
        uintN change = (batch->outs[n] - preceding(before, batch->outs[n])) * forward;
        widest = max(widest, change);
        before = batch->outs[n];
    }
    if (has_any(widest >= BINADE_STEPS / 2u) || is_nan_bits(item->previous)) {
        count_steps_one_by_one(item, batch, vectors);
    }
    item->previous = lane_of(batch->outs[batch->vectors - 1u], WIDTH - 1u);
}

// After a stretch, whose last batch this is.
INLINE void store_last_output(BUFFERS, Item *item, Batch *batch)
{
    if (batch->first - item->base == BLOCK_LANES) {
        uint out = lane_of(batch->outs[batch->vectors - 1u], WIDTH - 1u);
        set_result(LAUNCH_WORDS + item->row * BLOCK_WORDS + BLOCK_LAST_OUT, out);
    }
}

INLINE void store_backward_steps(BUFFERS, Item *item)
{
    if (item->backward_steps != 0u) {
        uint at = LAUNCH_WORDS + item->row * BLOCK_WORDS;
        add_result(at + BLOCK_BACKWARD_STEPS, item->backward_steps);
        raise_result(at + BLOCK_FIRST_BACKWARD, item->first_backward);
    }
}
