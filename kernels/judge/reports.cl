// Two small jobs beside the screening: each block's picks, and the table's values for the audit.

// `index` counts the roles of every block.
INLINE void gather_picks(BUFFERS, uint index)
{
    uint row = index / ALL_ROLES;
    uint role = index % ALL_ROLES;
    Pick best = no_pick();
    uint slices = select(0u, BLOCK_LANES / SLICE_LANES, HAS_VERDICTS || role <= ROLE_INCOMPARABLE);
    for (uint slice = 0u; slice < slices; slice++) {
        uint source = ((row * (BLOCK_LANES / SLICE_LANES) + slice) * ALL_ROLES + role) * PICK_WORDS;
        Wide size = wide(slice_picks[source + PICK_SIZE + 1u], slice_picks[source + PICK_SIZE]);
        best = better(best,
                      pick_of(slice_picks[source + PICK_RANK], size,
                              slice_picks[source + PICK_OFFSET], slice_picks[source + PICK_OUT]));
    }
    uint at = LAUNCH_WORDS + row * BLOCK_WORDS + BLOCK_PICKS + role * PICK_WORDS;
    set_result(at + PICK_SIZE, wide_low(best.size));
    set_result(at + PICK_SIZE + 1u, wide_high(best.size));
    set_result(at + PICK_RANK, best.rank);
    set_result(at + PICK_OFFSET, best.offset);
    set_result(at + PICK_OUT, best.out);
}

// The operands are in `specs`. Each gets a TABLE_VALUE, of backends/sweep_protocol.py.
INLINE void show_value(BUFFERS, uint index)
{
    uint operand = specs[index];
    Piece piece = piece_at(buffers, operand);
    Run run = run_at(buffers, piece, operand);
    Estimate estimate = estimate_at(buffers, piece, run, operand - operand % WIDTH);
    Exact exact = exact_of(piece, estimate, operand % WIDTH);
    set_result(4u * index, exact.ref);
    set_result(4u * index + 1u, as_uint(exact.residual));
    set_result(4u * index + 2u, exact.margin);
    set_result(4u * index + 3u, select(0u, 1u, exact.is_sure) + select(0u, 2u, exact.can_measure));
}
