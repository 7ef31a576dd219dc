// Types and helpers for any vector width. WIDTH is 1, 2, 3, 4, 8 or 16.

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)

#if WIDTH == 1
#define N(name) name
#define vloadN(index, pointer) (pointer)[index]
#define vstoreN(value, index, pointer) (pointer)[index] = (value)
#else
#define N(name) PASTE(name, WIDTH)
#define vloadN N(vload)
#define vstoreN N(vstore)
#endif

#define floatN N(float)
#define intN N(int)
#define uintN N(uint)
#define as_floatN N(as_float)
#define as_intN N(as_int)
#define as_uintN N(as_uint)
#define convert_floatN N(convert_float)
#define convert_intN N(convert_int)
#define convert_uintN N(convert_uint)

// float16 through the storage functions, which need no cl_khr_fp16.
uintN ulpmap_to_half(floatN a)
{
    ushort halves[WIDTH];
    PASTE(N(vstore_half), _rte)(a, 0, (private half *)halves);
    return convert_uintN(vloadN(0, halves));
}

floatN ulpmap_from_half(uintN a)
{
    ushort halves[WIDTH];
    vstoreN(N(convert_ushort)(a & 0xffffu), 0, halves);
    return N(vload_half)(0, (private half *)halves);
}

// The 16-bit code of a normalised integer.
uintN ulpmap_to_norm(floatN a, float lowest, float scale)
{
    return as_uintN(convert_intN(rint(clamp(a, lowest, 1.0f) * scale))) & 0xffffu;
}
