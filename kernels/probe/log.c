/* The OBS log. It states its length first and last, and ends with a checksum of its lanes. */

static uint32_t probe_checksum, probe_name_crc;
static uint64_t probe_lane_number, probe_lanes_done;

static void put_byte(unsigned byte)
{
    buffer_byte(byte);
    if (byte == '\n')
        flush_output();
}

static void put_count(uint64_t count)
{
    char digits[20];
    int length = 0;
    do
        digits[length++] = (char)('0' + count % 10);
    while (count /= 10);
    put_byte('|');
    while (length)
        put_byte((unsigned char)digits[--length]);
}

static void put_word(uint32_t word)
{
    int shift;
    put_text("|0x");
    for (shift = 28; shift >= 0; shift -= 4)
        put_byte((unsigned char)"0123456789abcdef"[word >> shift & 15]);
}

static void begin_output(uint64_t lanes)
{
    probe_lanes_done = probe_checksum = 0;
    put_text("OBS|gpudev|probe|");
    put_device(0);
    put_text("|\n");
    if (*probe_definitions) {
        put_text("OBS|ulpmap|");
        put_provenance();
    }
    put_text("OBS|ulpmap-begin");
    put_count(lanes);
    put_byte('\n');
}

static void begin_lanes(const probe_kernel *kernel, uint64_t lanes, int is_range)
{
    const char *letter;
    (void)lanes;
    if (!is_range)
        probe_lane_number = 0;
    probe_name_crc = 0;
    for (letter = kernel->name; *letter; letter++)
        probe_name_crc = add_to_crc(probe_name_crc, (unsigned char)*letter);
}

static uint32_t add_to_hash(uint32_t hash, uint32_t word)
{
    hash = (hash ^ word) * 0x9e3779b1;
    return hash ^ hash >> 15;
}

static void run_lane(const probe_kernel *kernel, const uint32_t *in)
{
    uint32_t out = kernel->call(in), hash = probe_name_crc;
    unsigned i;
    put_text(kernel->arity == 1 ? "OBS|gpu|" : "OBS|gpuop|");
    put_text(kernel->name);
    put_count(probe_lane_number++);
    if (kernel->arity > 1)
        put_word(out);
    for (i = 0; i < kernel->arity; i++) {
        put_word(in[i]);
        hash = add_to_hash(hash, in[i]);
    }
    if (kernel->arity == 1)
        put_word(out);
    put_byte('\n');
    probe_checksum += add_to_hash(hash, out);
    probe_lanes_done++;
}

static void end_output(void)
{
    put_text("OBS|ulpmap-end");
    put_count(probe_lanes_done);
    put_word(probe_checksum);
    put_byte('\n');
}
