// Types for any vector width. WIDTH is 1, 2, 3, 4, 8 or 16.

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
