// The function that the loop calls in place of a user's own. It refuses any other types, because
// converting a double or a float would hide its errors.
#define ULPMAP_REQUIRE __extension__ _Static_assert
#define ULPMAP_IS(value, type) __builtin_types_compatible_p(__typeof__(value), type)

#ifdef ULPMAP_ENTRY
// Only a function that the source defines can have an alias, so the C library's never stands in.
extern __typeof__(ULPMAP_ENTRY) ulpmap_entry
    __attribute__((alias(ULPMAP_ENTRY_NAME), visibility("hidden")));
#endif

__attribute__((visibility("default"))) ULPMAP_GIVES ulpmap_function(ULPMAP_PARAMETERS);

ULPMAP_GIVES ulpmap_function(ULPMAP_PARAMETERS)
{
    __extension__ __auto_type result = ULPMAP_CALL;
#ifdef ULPMAP_ENTRY
    ULPMAP_REQUIRE(ULPMAP_IS(ULPMAP_ENTRY, __typeof__(result)(ULPMAP_PARAMETERS)),
                   ULPMAP_WRONG_OPERANDS);
#endif
#ifdef ULPMAP_MASK
    ULPMAP_REQUIRE(__builtin_classify_type(result) == 1 && sizeof result <= 4,
                   "your code must return an integer of at most 32 bits");
    return (ULPMAP_GIVES)result & ULPMAP_MASK;
#else
    ULPMAP_REQUIRE(ULPMAP_IS(result, float), "your code must return float");
    return result;
#endif
}
