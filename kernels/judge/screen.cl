// Judging one slice of a block, in one work-group.
//
// Each work-item takes whole stretches of neighbouring operands, a batch at a time. It gets the
// batch's outputs, counts the ordinary lanes, and then judges the others one by one.

// The words that a search's own program writes for each block: a list, and the checksum's keys.
#define SEARCH_WORDS (3u * BLOCK_LANES)

// sweeps/tally.py has the same sum.
INLINE uintN checksum_term(uintN operands, uintN out)
{
    uintN mixed = ((out ^ (out >> 16u)) + operands * 0x9e3779b9u) * 0x85ebca6bu;
    return mixed ^ (mixed >> 15u);
}

INLINE Pick first_pick(BUFFERS, Item *item, uint role)
{
    if (!item->is_watching) {
        return no_pick();
    }
    uint at = item->spec + SPEC_WATCH + 3u * role;
    return pick_of(specs[at + 2u], wide(specs[at + 1u], specs[at]), NO_LANE, 0u);
}

INLINE Item item_for(BUFFERS, uint row)
{
    Item item = ZERO(Item);
    item.row = row;
    item.spec = row * SPEC_WORDS;
    item.base = specs[item.spec + SPEC_BASE];
    item.first = specs[item.spec + SPEC_FIRST];
    item.last = specs[item.spec + SPEC_LAST];
    item.is_integer = specs[item.spec + SPEC_IS_INTEGER] != 0u;
    item.is_search = !IS_FUSED && specs[item.spec + SPEC_IS_SEARCH] != 0u;
    item.flushed = select(table[TABLE_FLUSHED + (item.base >> 31u)], NO_LANE, item.is_search);
    item.direction = specs[item.spec + SPEC_DIRECTION];
    item.is_watching = specs[item.spec + SPEC_IS_WATCHING] != 0u;
    item.worst = first_pick(buffers, &item, ROLE_WORST);
    item.largest = first_pick(buffers, &item, ROLE_LARGEST);
    item.incomparable = no_pick();
    item.violation = first_pick(buffers, &item, ROLE_VIOLATION);
    item.badly_wrong = first_pick(buffers, &item, ROLE_BADLY_WRONG);
    return item;
}

INLINE Piece piece_for(BUFFERS, Item *item, uint operand)
{
    if (!item->is_search) {
        return piece_at(buffers, operand);
    }
    Piece piece = ZERO(Piece);
    piece.parameter = highest_bit(BLOCK_LANES);
    piece.kind = KIND_LIST;
    piece.record = item->row * SEARCH_WORDS;
    piece.is_settled = true;
    return piece;
}

// In a search, the rest of the judge takes `base + offset` for the operand. Only the checksum
// cannot.
INLINE uintN first_operands(BUFFERS, Item *item, uint operand)
{
    if (item->is_search) {
        return load_table(item->row * SEARCH_WORDS + 2u * BLOCK_LANES + operand - item->base);
    }
    return operand + POSITIONS;
}

// The limit under which a lane of this run is ordinary.
INLINE uint limit_for(BUFFERS, Item *item, Piece piece, Run run, Limits stretch)
{
    uint offset = run.first - item->base;
    uint limit = specs[item->spec + SPEC_ORDINARY_LIMIT];
    // A wrong output for a subnormal operand may be of the class `flushed`.
    if (item->is_integer || (item->base & F32_INFINITY) == 0u) {
        limit = min(limit, HALF_GAP + 1u);
    }
    // A rotation's margins are added to its errors before they are compared with the limit.
    limit = min(limit, ordinary_limit(buffers, stretch, piece.margin));
    return select(limit, 0u, offset < item->first || offset + run.lanes - 1u > item->last);
}

// Whether the first lane of a batch can stand for all of them. That is so if a function gives one
// wrong output where the exact value is constant, as many do for a NaN or an overflow.
INLINE bool is_repetitive(BUFFERS, Item *item, Batch *batch, Piece piece, Limits stretch,
                          uintN others)
{
    uint offset = batch->first - item->base;
    uint lanes = batch->vectors * WIDTH;
    bool is_whole =
        offset >= item->first && offset + lanes - 1u <= item->last && !item->is_watching;
    bool is_constant = piece.kind == KIND_LINE && piece.slope == 0u && piece.base != batch->first;
    if (!is_whole || !is_constant || (item->base & F32_INFINITY) == 0u ||
        (lane_of(others, 0u) & 1u) == 0u) {
        return false;
    }
    uintN out = batch->outs[0];
    return ignores_operands(buffers, stretch) && is_progression(batch, splat(lane_of(out, 0u)), 0u);
}

// Judge the lanes of a batch that are not ordinary. Returns the checksum of those outside the
// range.
INLINE uint judge_others(BUFFERS, Item *item, Batch *batch, Piece piece, Run run, Limits stretch,
                         uintN others)
{
    uint outside = 0u;
    uint vectors = batch->exceptions;
    bool stands_for_all = is_repetitive(buffers, item, batch, piece, stretch, others);
    uint repeated_ulp = 0u;
    ROLLED while (vectors != 0u) {
        uint n = highest_bit(vectors & (0u - vectors));
        vectors ^= 1u << n;
        uint operand = batch->first + n * WIDTH;
        Estimate estimate = estimate_at(buffers, piece, run, operand);
        uintN outs = batch->outs[n];
        ROLLED for (uint position = 0u; position < WIDTH; position++) {
            if (WIDTH > 1u && ((lane_of(others, position) >> n) & 1u) == 0u) {
                continue;
            }
            uint offset = operand + position - item->base;
            uint out = lane_of(outs, position);
            if (offset < item->first || offset > item->last) {
                uintN terms = checksum_term(first_operands(buffers, item, operand), outs);
                outside += lane_of(terms, position);
                continue;
            }
            Exact exact = exact_of(piece, estimate, position);
            Lane lane = measured(item, offset, out, exact);
            bool is_decided = exact.is_sure && (exact.can_measure || out == exact.ref);
            item->last_counts = 0u;
            if (is_decided) {
                is_decided = count_verdict(buffers, item, stretch, lane);
            }
            if (is_decided) {
                count_lane(buffers, item, piece, lane);
            }
            if (!is_decided || item->is_for_host) {
                defer(buffers, item, offset, out);
                item->is_for_host = false;
            }
            stands_for_all = stands_for_all && is_decided;
            if (stands_for_all) {
                repeated_ulp = lane.ulp;
                vectors = 0u;
                break;
            }
        }
    }
    if (stands_for_all) {
        count_again(buffers, item, repeated_ulp, batch->vectors * WIDTH - 1u);
    }
    return outside;
}

// Get a batch's outputs, and return their share of the checksum.
INLINE uintN fill_batch(BUFFERS, Item *item, Batch *batch, uint opaque_zero)
{
    uint at = item->row * BLOCK_LANES + batch->first - item->base;
    // Neighbouring work-items read far apart, so a GPU needs each load to be as wide as it can be.
    if (!IS_FUSED && WIDTH == 1u) {
        UNROLLED for (uint n = 0u; n < batch->vectors; n += 4u) {
            Limbs four = load_four_outputs(at + n);
            batch->outs[n] = as_uintN(four.x);
            batch->outs[n + 1u] = as_uintN(four.y);
            batch->outs[n + 2u] = as_uintN(four.z);
            batch->outs[n + 3u] = as_uintN(four.w);
        }
    }
    uintN checksum = splat(0u);
    UNROLLED for (uint n = 0u; n < batch->vectors; n++) {
        uint operand = batch->first + n * WIDTH;
        if (IS_FUSED) {
            batch->outs[n] = output_for(operand + POSITIONS) ^ opaque_zero;
        } else if (WIDTH > 1u) {
            batch->outs[n] = load_outputs(at + n * WIDTH);
        }
        checksum += checksum_term(first_operands(buffers, item, operand), batch->outs[n]);
    }
    return checksum;
}

// Returns the stretch's share of the checksum, in parts.
INLINE uintN screen_stretch(BUFFERS, Item *item, Ordinary *ordinary, uint first)
{
    Piece piece = piece_for(buffers, item, first);
    Limits stretch = limits_at(buffers, item, piece, first);
    uintN lanes_before = ordinary->lanes;
    uintN unequal_before = ordinary->over_half + ordinary->other_nans;
    uintN checksum = splat(0u);
    // This is 0, which the compiler cannot know. So it can assume nothing about an output's bits,
    // as it might under fast math, and cannot simplify the function because of how they are used.
    uint opaque_zero = specs[item->spec + SPEC_KEY];
    find_previous_output(buffers, item, first, opaque_zero);
    Batch batch;
    batch.first = first;
    ROLLED while (batch.first - first < STRETCH_LANES) {
        Run run = run_at(buffers, piece, batch.first);
        uint limit = limit_for(buffers, item, piece, run, stretch);
        batch.vectors = min(run.lanes / 8u * (8u / WIDTH), BATCH);
        batch.exceptions = 0u;
        ROLLED while (batch.first - run.first < run.lanes) {
            checksum += fill_batch(buffers, item, &batch, opaque_zero);
            uintN others = count_ordinary(buffers, item, ordinary, &batch, piece, run, limit);
            batch.exceptions = union_of(others);
            if (item->direction != 0u) {
                bool is_right = batch.exceptions == 0u && piece.kind == KIND_LINE;
                count_backward_steps(item, &batch, is_right);
            }
            if (batch.exceptions != 0u) {
                uint outside = judge_others(buffers, item, &batch, piece, run, stretch, others);
                checksum -= select(splat(0u), splat(outside), POSITIONS == 0u);
            }
            batch.first += batch.vectors * WIDTH;
        }
    }
    store_last_output(buffers, item, &batch);
    uintN unequal = ordinary->over_half + ordinary->other_nans - unequal_before;
    count_ordinary_verdicts(buffers, stretch, ordinary->lanes - lanes_before, unequal);
    return checksum;
}

INLINE void screen_slice(BUFFERS, uint me, uint slice, uint row)
{
    for (uint index = me; index < TOTALS; index += GROUP) {
        set_total(index, 0u);
    }
    group_barrier();

    Item item = item_for(buffers, row);
    Ordinary ordinary = ZERO(Ordinary);
    ordinary.top_error = splat_int(-1);
    uintN checksum = splat(0u);
    ROLLED for (uint start = me * STRETCH_LANES; start < SLICE_LANES;
                start += GROUP * STRETCH_LANES) {
        uint offset = slice * SLICE_LANES + start;
        if (offset <= item.last && offset + STRETCH_LANES > item.first) {
            checksum += screen_stretch(buffers, &item, &ordinary, item.base + offset);
        }
    }
    add_total(TOTAL_CHECKSUM, sum_of(checksum));
    finish_item(buffers, &item, &ordinary);
    store_backward_steps(buffers, &item);

    uint slice_number = row * (BLOCK_LANES / SLICE_LANES) + slice;
    store_best(buffers, me, ROLE_WORST, item.worst, slice_number);
    store_best(buffers, me, ROLE_LARGEST, item.largest, slice_number);
    store_best(buffers, me, ROLE_INCOMPARABLE, item.incomparable, slice_number);
    if (HAS_VERDICTS) {
        store_best(buffers, me, ROLE_VIOLATION, item.violation, slice_number);
        store_best(buffers, me, ROLE_BADLY_WRONG, item.badly_wrong, slice_number);
    }
    store_totals(buffers, me, row, specs[item.spec + SPEC_BINADE]);
}
