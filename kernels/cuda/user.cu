// Stands in for a catalogue kernel's source, and calls the user's FUNCTION.

// C++ would convert a double result to float, or a float to an integer, without a word.
template <typename Result> __device__ GIVES checked(Result result)
{
    constexpr bool is_real = Result(1) / Result(2) != 0, wants_real = (GIVES)1 / 2 != 0;
    static_assert(
        is_real == wants_real && sizeof(Result) <= sizeof(GIVES),
        "your function must return float or, for an integer kernel, unsigned");
    return result;
}

#if ARITY == 1
__device__ GIVES apply(TAKES x) { return checked(::FUNCTION(x)); }
#elif ARITY == 2
__device__ GIVES apply(TAKES x, TAKES y) { return checked(::FUNCTION(x, y)); }
#else
__device__ GIVES apply(TAKES x, TAKES y, TAKES z) { return checked(::FUNCTION(x, y, z)); }
#endif
