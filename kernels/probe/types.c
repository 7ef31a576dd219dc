typedef char probe_needs_floats_of_32_bits[sizeof(float) == sizeof(uint32_t) ? 1 : -1];

/* Being volatile, this keeps the compiler from computing a result itself, and makes it round one
 * that a wider register holds. */
typedef volatile union {
    uint32_t bits;
    float value;
} probe_word;

#define PROBE_FLOAT(word, in) ((word).bits = (in), (word).value)
#define PROBE_BITS(word, out) ((word).value = (out), (word).bits)
probe_word probe_words[4];

typedef struct {
    uint64_t high, low;
} probe_wide;

/* The state of a PCG64 generator. */
typedef struct {
    probe_wide state, increment;
} probe_stream;

/* A part of a sample that has its own generator, and the number of its lanes of each kind. */
typedef struct {
    probe_stream stream;
    uint32_t special, spread, cancelling, dense;
} probe_batch;

/* The interval from low to low + span, in units of 2^exponent. */
typedef struct {
    int64_t low;
    uint64_t span;
    int exponent;
} probe_domain;

typedef struct {
    const probe_batch *batches;
    unsigned batch_count;
    /* The special values are the kernel's own, and then those that it shares with others. */
    const uint32_t *own;
    unsigned own_count;
    const uint32_t *shared;
    unsigned special_count;
    /* The special values of a last operand that is an integer, or else null. */
    const uint32_t *exponents;
    int takes_floats;
    probe_domain domains[3];
} probe_sample;

typedef struct {
    const char *name;
    unsigned arity;
    uint32_t (*call)(const uint32_t *in);
    /* The number of lanes in its sample, or in its list of operands. */
    uint64_t lanes;
    const probe_sample *sample;
    const uint32_t *listed;
} probe_kernel;
