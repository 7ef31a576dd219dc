// Adding up what a work-group's items have found, and storing it.

// Add the ordinary lanes to the item's picks, and all its counts to the work-group's.
INLINE void finish_item(BUFFERS, Item *item, Ordinary *ordinary)
{
    ROLLED for (uint position = 0u; position < WIDTH; position++) {
        uintN errors = as_uintN(ordinary->top_error);
        uint error = lane_of(errors, position);
        if (as_int(error) >= 0) {
            uint offset = lane_of(ordinary->top_operand, position) - item->base;
            Wide size = as_float64(wide(0u, error), 0);
            Pick pick = pick_of(0u, size, offset, lane_of(ordinary->top_out, position));
            item->largest = better(item->largest, pick);
            pick.rank = (error + HALF_GAP - 1u) >> GAP_BITS;
            item->worst = better(item->worst, pick);
        }
    }
    uint lanes = sum_of(ordinary->lanes);
    uint over_half = sum_of(ordinary->over_half);
    uint over_one = sum_of(ordinary->over_one);
    uint other_nans = sum_of(ordinary->other_nans);
    add_if_any(buffers, CLASS_SAME, lanes - over_half - other_nans);
    add_if_any(buffers, CLASS_NAN_BITS, other_nans);
    add_if_any(buffers, CLASS_VALUE, over_half);
    add_if_any(buffers, COUNT_DIVERGED, over_half + item->diverged);
    add_if_any(buffers, COUNT_HISTOGRAM, lanes - over_half);
    add_if_any(buffers, COUNT_HISTOGRAM + 1u, over_half - over_one);
    add_if_any(buffers, COUNT_HISTOGRAM + 2u, over_one);
    Wide total_ulp =
        wide_add(item->total_ulp, wide(0u, over_half + sum_of(ordinary->over_three_halves)));
    uint low = wide_low(total_ulp);
    if ((low | wide_high(total_ulp)) != 0u) {
        uint carry = select(0u, 1u, add_total(COUNT_TOTAL_ULP, low) + low < low);
        add_if_any(buffers, COUNT_TOTAL_ULP + 1u, wide_high(total_ulp) + carry);
    }
}

// A pick's key has four words, which are compared in turn.
INLINE uint key_word(Pick pick, uint word)
{
    uint of_size = select(wide_low(pick.size), wide_high(pick.size), word == 1u);
    return select(select(of_size, pick.rank, word == 0u), ~pick.offset, word == 3u);
}

// Find the work-group's best pick for a role. After each word, only the items that match it remain.
INLINE void store_best(BUFFERS, uint me, uint role, Pick pick, uint slice)
{
    bool remains = pick.offset != NO_LANE;
    uint keys = TOTAL_KEYS + 4u * role;
    for (uint word = 0u; word < 4u; word++) {
        if (remains) {
            raise_total(keys + word, key_word(pick, word));
        }
        group_barrier();
        remains = remains && get_total(keys + word) == key_word(pick, word);
    }
    if (remains || (me == 0u && get_total(keys + 3u) == 0u)) {
        uint at = (slice * ALL_ROLES + role) * PICK_WORDS;
        slice_picks[at + PICK_SIZE] = wide_low(pick.size);
        slice_picks[at + PICK_SIZE + 1u] = wide_high(pick.size);
        slice_picks[at + PICK_RANK] = pick.rank;
        slice_picks[at + PICK_OFFSET] = pick.offset;
        slice_picks[at + PICK_OUT] = pick.out;
    }
}

// Add the work-group's totals to those of its binade and block.
INLINE void store_totals(BUFFERS, uint me, uint row, uint binade)
{
    for (uint index = me; index <= TOTAL_CHECKSUM; index += GROUP) {
        uint amount = get_total(index);
        uint at =
            select(LAUNCH_COUNTS + binade * (COUNTS + 1u) + index,
                   LAUNCH_WORDS + row * BLOCK_WORDS + BLOCK_CHECKSUM, index == TOTAL_CHECKSUM);
        if (amount != 0u) {
            bool carries = add_result(at, amount) + amount < amount;
            if (carries && index == COUNT_TOTAL_ULP) {
                add_result(at + 1u, 1u);
            }
        }
    }
}
