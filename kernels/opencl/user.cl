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

N(GIVES) apply(PARAMETERS)
{
#if EACH_LANE
    TAKES xs[WIDTH], ys[WIDTH], zs[WIDTH];
    GIVES results[WIDTH];
    vstoreN(x, 0, xs);
    vstoreN(y, 0, ys);
    vstoreN(z, 0, zs);
    for (int lane = 0; lane < WIDTH; lane++)
        results[lane] = CALL(FUNCTION, xs[lane], ys[lane], zs[lane]);
    return vloadN(0, results);
#else
    return CALL(FUNCTION, x, y, z);
#endif
}

#undef y
#undef z
