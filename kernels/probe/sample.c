/* The seeded operands that `ulpmap capture` uses, though not in its shuffled order. Where ulpmap
 * computes in float64, this rounds integers in the same places. */

static probe_wide wide_sum(probe_wide a, probe_wide b)
{
    a.low += b.low;
    a.high += b.high + (a.low < b.low);
    return a;
}

static probe_wide wide_product(uint64_t a, uint64_t b)
{
    uint64_t low = (a & 0xffffffff) * (b & 0xffffffff);
    uint64_t middle = (a >> 32) * (b & 0xffffffff) + (low >> 32);
    uint64_t other = (a & 0xffffffff) * (b >> 32) + (middle & 0xffffffff);
    probe_wide product;
    product.high = (a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32);
    product.low = a * b;
    return product;
}

static probe_wide wide_negative(probe_wide a)
{
    a.low = ~a.low + 1;
    a.high = ~a.high + !a.low;
    return a;
}

/* The leading `bits` bits of a number, rounded to nearest with ties to even. They are in units of
 * 2^*shift. */
static uint64_t leading_bits(probe_wide a, int bits, int *shift)
{
    int half = 0, sticky = 0;
    for (*shift = 0; a.high || a.low >> bits; ++*shift) {
        sticky |= half;
        half = (int)(a.low & 1);
        a.low = a.low >> 1 | a.high << 63;
        a.high >>= 1;
    }
    return a.low + (half && (sticky || a.low & 1));
}

static probe_wide rounded_to_float64(probe_wide a)
{
    int shift;
    uint64_t leading = leading_bits(a, 53, &shift);
    return wide_product(leading, (uint64_t)1 << shift);
}

/* The float32 nearest to size * 2^exponent, which must be zero or in the normal range. */
static uint32_t nearest_float(probe_wide size, int exponent)
{
    int shift;
    uint32_t significand = (uint32_t)leading_bits(size, 24, &shift);
    if (!significand)
        return 0;
    for (; significand < 0x800000; significand <<= 1)
        shift--;
    return ((uint32_t)(exponent + shift + 149) << 23) + significand;
}

static uint32_t float_product(uint32_t a, uint32_t b)
{
    int exponent = (int)(a >> 23 & 255) + (int)(b >> 23 & 255) - 2 * 150;
    uint32_t sign = (a ^ b) & 0x80000000;
    if (!(a << 1) || !(b << 1))
        return sign;
    return sign | nearest_float(wide_product((a & 0x7fffff) | 0x800000, (b & 0x7fffff) | 0x800000), exponent);
}

static void step_stream(probe_stream *stream)
{
    const uint64_t high = 0x2360ed051fc65da4ULL, low = 0x4385df649fccf645ULL;
    probe_wide product = wide_product(stream->state.low, low);
    product.high += stream->state.high * low + stream->state.low * high;
    stream->state = wide_sum(product, stream->increment);
}

static uint64_t next_random(probe_stream *stream)
{
    uint64_t folded;
    unsigned turn;
    step_stream(stream);
    folded = stream->state.high ^ stream->state.low;
    turn = (unsigned)(stream->state.high >> 58);
    return folded >> turn | folded << ((64 - turn) & 63);
}

static uint32_t next_word(probe_stream *stream)
{
    return (uint32_t)(next_random(stream) >> 32);
}

/* A stream of the next `count` numbers, which the original then skips. */
static probe_stream split_off(probe_stream *stream, uint32_t count)
{
    probe_stream part = *stream;
    while (count--)
        step_stream(stream);
    return part;
}

/* The numbers below `count`, in the order of their random keys. There is no room for all the keys,
 * so they are made again for each window of the order. */
typedef struct {
    probe_stream stream;
    uint32_t count;
    uint64_t floor, keys[PROBE_WINDOW];
    unsigned taken, filled;
} probe_shuffle;

static probe_shuffle probe_shuffles[PROBE_MOST_OPERANDS];

static void fill_window(probe_shuffle *shuffle)
{
    probe_stream stream = shuffle->stream;
    uint64_t reach = ~shuffle->floor, mean_gap = ~(uint64_t)0 / shuffle->count;
    uint32_t i;
    if (reach / PROBE_WINDOW > mean_gap)
        reach = mean_gap * PROBE_WINDOW;
    shuffle->taken = shuffle->filled = 0;
    for (i = 0; i < shuffle->count; i++) {
        uint64_t key = next_random(&stream) << 20 | i;
        unsigned at;
        if (key < shuffle->floor || key - shuffle->floor > reach)
            continue;
        at = shuffle->filled < PROBE_WINDOW ? shuffle->filled++ : PROBE_WINDOW - 1;
        for (; at && shuffle->keys[at - 1] > key; at--)
            shuffle->keys[at] = shuffle->keys[at - 1];
        shuffle->keys[at] = key;
        if (shuffle->filled == PROBE_WINDOW)
            reach = shuffle->keys[PROBE_WINDOW - 1] - shuffle->floor;
    }
    shuffle->floor += reach + 1;
}

static uint32_t next_shuffled(probe_shuffle *shuffle)
{
    while (shuffle->taken == shuffle->filled)
        fill_window(shuffle);
    return (uint32_t)(shuffle->keys[shuffle->taken++] & 0xfffff);
}

/* Each sign and binade in turn, with a random fraction. */
static uint32_t spread_operand(uint32_t visit, uint32_t word)
{
    return visit << 31 | visit / 2 * 97 % 255 << 23 | (word & 0x7fffff);
}

/* low + span * (word / 2^32). */
static uint32_t dense_operand(const probe_domain *domain, uint32_t word)
{
    probe_wide sum = wide_product((uint64_t)domain->low, (uint64_t)1 << 32);
    uint32_t sign;
    if (domain->low < 0)
        sum.high -= (uint64_t)1 << 32;
    sum = wide_sum(sum, rounded_to_float64(wide_product(domain->span, word)));
    sign = (uint32_t)(sum.high >> 63) << 31;
    return sign | nearest_float(rounded_to_float64(sign ? wide_negative(sum) : sum), domain->exponent - 32);
}

/* The combinations of special values. Those with the last value stop when there are enough. */
static void run_special_lanes(const probe_kernel *kernel, uint32_t lanes)
{
    const probe_sample *sample = kernel->sample;
    uint32_t in[3] = { 0, 0, 0 }, combination, combinations = 1, without_last = 1, with_last;
    unsigned i;
    for (i = 0; i < kernel->arity; i++) {
        combinations *= sample->special_count;
        without_last *= sample->special_count - 1;
    }
    with_last = lanes - without_last;
    for (combination = 0; combination < combinations; combination++) {
        uint32_t rest = combination;
        int has_last = 0;
        for (i = kernel->arity; i--; rest /= sample->special_count) {
            unsigned rank = (unsigned)(rest % sample->special_count);
            has_last |= rank == sample->special_count - 1;
            in[i] = rank < sample->own_count ? sample->own[rank] : sample->shared[rank - sample->own_count];
            if (sample->exponents && i == kernel->arity - 1)
                in[i] = sample->exponents[rank];
        }
        if (has_last && !with_last)
            continue;
        with_last -= (uint32_t)has_last;
        run_lane(kernel, in);
    }
}

static void run_random_lanes(const probe_kernel *kernel, const probe_batch *batch)
{
    const probe_sample *sample = kernel->sample;
    const unsigned arity = kernel->arity;
    probe_stream stream = batch->stream, fractions[3], cancelling[3], noise, dense[3];
    uint32_t in[3] = { 0, 0, 0 }, lane;
    unsigned i;
    for (i = 0; i < arity && i < PROBE_MOST_OPERANDS; i++) {
        probe_shuffles[i].stream = split_off(&stream, batch->spread);
        probe_shuffles[i].count = batch->spread;
        probe_shuffles[i].floor = probe_shuffles[i].taken = probe_shuffles[i].filled = 0;
    }
    for (i = 0; i < arity; i++)
        fractions[i] = split_off(&stream, batch->spread);
    for (i = 0; i < arity; i++)
        cancelling[i] = split_off(&stream, batch->cancelling);
    noise = split_off(&stream, batch->cancelling);
    for (i = 0; i < arity; i++)
        dense[i] = split_off(&stream, batch->dense);

    for (lane = 0; lane < batch->spread + batch->cancelling + batch->dense; lane++) {
        int is_spread = lane < batch->spread;
        int cancels = !is_spread && lane < batch->spread + batch->cancelling;
        for (i = 0; i < arity && i < PROBE_MOST_OPERANDS; i++) {
            in[i] = next_word(is_spread ? &fractions[i] : cancels ? &cancelling[i] : &dense[i]);
            if (is_spread)
                in[i] = spread_operand(next_shuffled(&probe_shuffles[i]), in[i]);
            else if (sample->takes_floats)
                in[i] = dense_operand(&sample->domains[i], in[i]);
        }
        if (cancels && sample->takes_floats) /* The last operand is near the others' product. */
            in[arity - 1] = (arity == 3 ? float_product(in[0], in[1]) : in[0]) ^ (next_word(&noise) & 0x80000003);
        if (sample->exponents)
            in[arity - 1] = next_word(&stream) % (2 * PROBE_MOST_EXPONENT + 1) - PROBE_MOST_EXPONENT;
        run_lane(kernel, in);
    }
}

static void run_sample(const probe_kernel *kernel)
{
    const probe_batch *batch = kernel->sample->batches;
    run_special_lanes(kernel, batch->special);
    for (; batch < kernel->sample->batches + kernel->sample->batch_count; batch++)
        run_random_lanes(kernel, batch);
}
