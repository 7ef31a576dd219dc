/* The binary dump. ulpmap's reference on files describes the format. */

#define PROBE_BLOCK_LANES 65536UL

static uint32_t probe_crc, probe_left_in_block, probe_previous[4];
static uint64_t probe_left;
static int probe_is_range;

static void put_byte(unsigned byte)
{
    probe_crc = add_to_crc(probe_crc, byte);
    buffer_byte(byte);
}

static void put_integer(uint64_t value, int bytes)
{
    for (; bytes; bytes--, value >>= 8)
        put_byte((unsigned)(value & 255));
}

/* The checksum runs on through the records, so one that is out of its place is noticed. */
static void end_record(void)
{
    uint32_t so_far = probe_crc;
    put_integer(so_far, 4);
    probe_crc = so_far;
}

/* The step from the column's previous value, with its sign in the lowest bit, at 7 bits a byte. */
static void put_step(unsigned column, uint32_t value)
{
    uint32_t step = value - probe_previous[column];
    probe_previous[column] = value;
    for (step = step >> 31 ? ~(step << 1) : step << 1; step > 127; step >>= 7)
        put_byte((unsigned)(step & 127) | 128);
    put_byte((unsigned)step);
}

static void begin_output(uint64_t lanes)
{
    probe_crc = 0;
    put_text("\211ULPDUMP\r\n\032\n");
    put_integer(1, 1); /* The format's version. */
    put_integer(lanes, 8);
    put_provenance();
    end_record();
}

static void begin_lanes(const probe_kernel *kernel, uint64_t lanes, int is_range)
{
    (void)kernel;
    probe_left = lanes;
    probe_is_range = is_range;
}

static void run_lane(const probe_kernel *kernel, const uint32_t *in)
{
    unsigned i;
    if (!probe_left_in_block) {
        probe_left_in_block = (uint32_t)(probe_left < PROBE_BLOCK_LANES ? probe_left : PROBE_BLOCK_LANES);
        probe_left -= probe_left_in_block;
        put_text(kernel->name);
        put_byte('\n');
        put_integer(probe_is_range ? 0 : kernel->arity, 1);
        put_integer(probe_left_in_block, 4);
        put_integer(probe_is_range ? in[0] : 0, 4);
        for (i = 0; i < 4; i++)
            probe_previous[i] = 0;
    }
    for (i = 0; !probe_is_range && i < kernel->arity; i++)
        put_step(i, in[i]);
    put_step(3, kernel->call(in));
    if (!--probe_left_in_block)
        end_record();
}

static void end_output(void)
{
    flush_output();
}
