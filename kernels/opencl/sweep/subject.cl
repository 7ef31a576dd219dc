// Evaluates `apply` on whole blocks, and leaves each block's outputs in the order of its offsets.
//
// The second dimension counts sets of SET_SIZE blocks. If SET_SIZE is 1, a vector holds adjacent
// offsets. Otherwise SET_SIZE is WIDTH, and each lane of a vector comes from a different block. The
// blocks then rotate by one lane every 4096 vectors. Each block also scrambles its offsets in its
// own way, so that the lanes do not share their low bits. (A search is scrambled already.)
kernel void ENTRY(ARGUMENTS)
{
    uint start = get_group_id(0) * GROUP * TURNS + get_local_id(0);
    UlpmapLanes member, scramble;
    UlpmapBlocks blocks;
    for (int lane = 0; lane < WIDTH; lane++) {
        member.each[lane] = (lane + start / 4096) % SET_SIZE; // GROUP * TURNS divides 4096.
        uint row = get_global_id(1) * SET_SIZE + member.each[lane];
        ulpmap_set_block(&blocks, lane, (global const Block *)(specs + row * SPEC_WORDS));
    }
    const Block any_block = *(global const Block *)(specs + get_global_id(1) * SET_SIZE * SPEC_WORDS);
    scramble.all =
        !any_block.step ? ulpmap_mix(blocks.base.all + member.all) % BLOCK_LANES : (uintN)0u;
    global uint *out = outputs + get_global_id(1) * SET_SIZE * BLOCK_LANES;

    for (uint turn = 0; turn < TURNS; turn++) {
        uint item = start + turn * GROUP;
        uintN offset = SET_SIZE == 1 ? item * WIDTH + ulpmap_positions() : item ^ scramble.all;
#define OPERAND(row) AS_OPERAND(ulpmap_operand(row, ARITY, any_block, &blocks, offset))
        UlpmapLanes result = {as_uintN(apply(OPERANDS))};
#undef OPERAND
#if SET_SIZE == 1 && WIDTH != 3
        ((global uintN *)out)[item] = result.all;
#else
        for (uint lane = 0; lane < WIDTH; lane++) {
            if (SET_SIZE > 1)
                out[member.each[lane] * BLOCK_LANES + (item ^ scramble.each[lane])] =
                    result.each[lane];
            else if (item * WIDTH + lane < BLOCK_LANES)
                out[item * WIDTH + lane] = result.each[lane];
        }
#endif
    }
}
