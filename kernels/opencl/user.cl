// Stands in for a catalogue kernel's source: calls the user's FUNCTION on whole vectors or, if it
// takes scalars, on each lane.
#define CALL_1(function, x, y, z) function(x)
#define CALL_2(function, x, y, z) function(x, y)
#define CALL_3(function, x, y, z) function(x, y, z)
#define CALL PASTE(CALL_, ARITY)

#if ARITY == 1
#define PARAMETERS N(TAKES) x
#define y x
#define z x
#elif ARITY == 2
#define PARAMETERS N(TAKES) x, N(TAKES) y
#define z x
#else
#define PARAMETERS N(TAKES) x, N(TAKES) y, N(TAKES) z
#endif

// C would convert a double result to float, or a float to an integer, without a word. The array's
// size is negative for a result of the wrong size, and `~` does not compile for a float.
#if GIVES_FLOAT
#define CHECK(call, type) typedef char your_function_must_return_float[ \
    sizeof(call) == sizeof(type) ? 1 : -1]
#else
#define CHECK(call, type) typedef char your_function_must_return_uint[ \
    sizeof(~call) <= sizeof(type) ? 1 : -1]
#endif

N(GIVES) apply(PARAMETERS)
{
#if EACH_LANE
    CHECK(CALL(FUNCTION, x.s0, y.s0, z.s0), GIVES);
    TAKES xs[WIDTH], ys[WIDTH], zs[WIDTH];
    GIVES results[WIDTH];
    vstoreN(x, 0, xs);
    vstoreN(y, 0, ys);
    vstoreN(z, 0, zs);
    for (int lane = 0; lane < WIDTH; lane++)
        results[lane] = CALL(FUNCTION, xs[lane], ys[lane], zs[lane]);
    return vloadN(0, results);
#else
    CHECK(CALL(FUNCTION, x, y, z), N(GIVES));
    return CALL(FUNCTION, x, y, z);
#endif
}

#undef CHECK
#undef y
#undef z
