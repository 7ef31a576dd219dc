// What all the programs of a sweep begin with.

// Every entry point takes the same buffers: see `Buffers` in backends/sweep_device.py.
#define ARGUMENTS \
    global uint *restrict specs, global uint *restrict table, global uint *restrict limits, \
    global uint *restrict outputs, global uint *restrict slice_picks, \
    global uint *restrict results, global uint *restrict deferred

// PoCL never inlines a builtin, and a call spills every vector register. So the loops that see
// every lane use operators, and call only functions of this kind.
#define INLINE static inline __attribute__((always_inline))

#ifndef __CUDACC__
#define GROUP_SHARED local
#endif
