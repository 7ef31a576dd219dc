static char probe_buffer[128 + 1];
static unsigned probe_buffered;

static void flush_output(void)
{
    probe_buffer[probe_buffered] = 0;
    if (probe_buffered)
        probe_output(probe_buffer, probe_buffered);
    probe_buffered = 0;
}

/* The log and the dump each define this. */
static void put_byte(unsigned byte);

static void buffer_byte(unsigned byte)
{
    ((unsigned char *)probe_buffer)[probe_buffered++] = (unsigned char)byte;
    if (probe_buffered == sizeof probe_buffer - 1)
        flush_output();
}

/* One byte of a CRC-32, as zlib computes it. */
static uint32_t add_to_crc(uint32_t crc, unsigned byte)
{
    int bit;
    crc = ~crc ^ byte;
    for (bit = 0; bit < 8; bit++)
        crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    return ~crc;
}

static void put_text(const char *text)
{
    while (*text)
        put_byte((unsigned char)*text++);
}

/* A bar or a control character would end the name's field, so it becomes a space. */
static void put_device(int is_json)
{
    const char *name;
    for (name = PROBE_DEVICE; *name; name++) {
        unsigned byte = (unsigned char)*name;
        if (is_json && (byte == '"' || byte == '\\'))
            put_byte('\\');
        put_byte(byte < ' ' || byte == '|' ? ' ' : byte);
    }
}

static void put_provenance(void)
{
    const char *const *piece, *name = PROBE_DEVICE;
    put_text("{\"backend\": \"probe\"");
    if (*name) {
        put_text(", \"device\": \"");
        put_device(1);
        put_byte('"');
    }
    for (piece = probe_definitions; *piece; piece++)
        put_text(*piece);
    put_text("}\n");
}
