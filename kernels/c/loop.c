// Calls a C function on the lanes in shared memory. Each core has a process that runs this loop.
// parallel/c_worker.py has the same `Job`, and a slow loop for a machine with no compiler.
#include <fenv.h>
#include <stdint.h>
#include <string.h>

#define CHUNK_LANES 4096u
#define IDLE 0xffffffffu

// The lanes at `count` positions from `start`. If the job counts, the first one's operand is `first`.
typedef struct {
    uint32_t start, count, first;
} Span;

typedef struct {
    void (*function)(void);
    const Span *spans;
    // The outputs, and then each operand.
    uint32_t *rows[4];
    // The next chunk of lanes that no process has taken.
    uint32_t *next_chunk;
    // The position that is being computed, so that a crash or a hang can name its input.
    volatile uint32_t *current;
    uint32_t span_count, longest_span, is_counting;
    // Whether to check the floating-point mode after every call, and not only after each chunk.
    uint32_t is_careful;
    uint32_t has_changed_mode;
} Job;

// The rounding direction, flushing and traps, without the exception flags.
static inline uint64_t mode(void)
{
#if defined(__x86_64__)
    uint32_t sse;
    uint16_t x87;
    __asm__ volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(sse), "=m"(x87));
    return (uint64_t)x87 << 32 | (sse & ~0x3fu);
#elif defined(__aarch64__)
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control;
#else
    return (uint64_t)fegetround();
#endif
}

// Floats are only ever moved here, so a signalling NaN and its payload pass unchanged.
static inline float as_f(uint32_t bits) { float x; memcpy(&x, &bits, 4); return x; }
static inline uint32_t from_f(float x) { uint32_t bits; memcpy(&bits, &x, 4); return bits; }
#define as_u(bits) (bits)
#define from_u(bits) (bits)
#define as_i(bits) ((int32_t)(bits))
typedef float f;
typedef uint32_t u;
typedef int32_t i;

typedef void Lanes(const Job *job, uint32_t at, uint32_t end, uint32_t operand);

static void run(Job *job, Lanes *lanes)
{
    fenv_t environment;
    fegetenv(&environment);
    const uint64_t wanted = mode();
    const uint32_t chunks_in_span = (job->longest_span + CHUNK_LANES - 1) / CHUNK_LANES;
    for (;;) {
        uint32_t chunk = __atomic_fetch_add(job->next_chunk, 1, __ATOMIC_RELAXED);
        if (chunk >= chunks_in_span * job->span_count)
            break;
        Span span = job->spans[chunk / chunks_in_span];
        uint32_t offset = chunk % chunks_in_span * CHUNK_LANES;
        if (offset >= span.count)
            continue;
        uint32_t end = offset + CHUNK_LANES < span.count ? offset + CHUNK_LANES : span.count;
        if (!job->is_careful) {
            lanes(job, span.start + offset, span.start + end, span.first + offset);
            if (mode() == wanted)
                continue;
            // One lane has changed the mode for those after it, so do them all again.
            fesetenv(&environment);
            job->is_careful = job->has_changed_mode = 1;
        }
        for (; offset < end; offset++) {
            lanes(job, span.start + offset, span.start + offset + 1, span.first + offset);
            if (mode() != wanted) {
                fesetenv(&environment);
                job->has_changed_mode = 1;
            }
        }
    }
    *job->current = IDLE;
}

// `RESULT` gives the output's bits from `function`, the first operand `a`, and `b[at]` and `c[at]`.
#define LOOP(name, gives, takes, RESULT) \
    static void lanes_##name(const Job *job, uint32_t at, uint32_t end, uint32_t a) \
    { \
        gives (*function) takes = (gives (*) takes)job->function; \
        uint32_t *out = job->rows[0]; \
        const uint32_t *firsts = job->rows[1], *b = job->rows[2], *c = job->rows[3]; \
        volatile uint32_t *current = job->current; \
        int exponent = 0; \
        (void)b, (void)c, (void)exponent; \
        if (job->is_counting) \
            for (; at < end; at++, a++) \
                *current = at, out[at] = RESULT; \
        else \
            for (; at < end; at++) \
                *current = at, a = firsts[at], out[at] = RESULT; \
    } \
    void ulpmap_##name(Job *job) { run(job, lanes_##name); }

// A name is the operands' types and then the result's: f is float, u is uint32_t, and i is int.
#define UNARY(A, R) LOOP(A##_##R, R, (A), from_##R(function(as_##A(a))))
#define BINARY(A, B, R) LOOP(A##B##_##R, R, (A, B), from_##R(function(as_##A(a), as_##B(b[at]))))

UNARY(f, f)
UNARY(f, u)
UNARY(u, f)
UNARY(u, u)
BINARY(f, f, f)
BINARY(f, i, f)
BINARY(f, f, u)
BINARY(u, u, u)
LOOP(fff_f, f, (f, f, f), from_f(function(as_f(a), as_f(b[at]), as_f(c[at]))))
// frexpf: p is a pointer to an int, and the result p is the int that it then points to.
LOOP(fp_f, f, (f, int *), from_f(function(as_f(a), &exponent)))
LOOP(fp_p, f, (f, int *), (exponent = 0, function(as_f(a), &exponent), (uint32_t)exponent))
