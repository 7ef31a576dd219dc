// The bits of what the user's function returns. C++ would convert another type without a word.
__device__ unsigned result_bits(GIVES result) { return TO_WORD; }

template <typename Result> __device__ unsigned result_bits(Result bits)
{
    static_assert(
        MAY_GIVE_BITS && sizeof(Result) <= sizeof(unsigned) && Result(1) / Result(2) == 0,
        "your function must return " GIVES_NAME);
    return bits & BITS_MASK;
}
