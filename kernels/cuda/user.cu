// Stands in for a catalogue kernel's source, and calls the user's FUNCTION.
#if ARITY == 1
__device__ GIVES apply(TAKES x) { return ::FUNCTION(x); }
#elif ARITY == 2
__device__ GIVES apply(TAKES x, TAKES y) { return ::FUNCTION(x, y); }
#else
__device__ GIVES apply(TAKES x, TAKES y, TAKES z) { return ::FUNCTION(x, y, z); }
#endif
