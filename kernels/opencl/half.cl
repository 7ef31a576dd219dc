// OpenCL's own half type, to and from its bits.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define halfN N(half)

halfN ulpmap_from_f16(uintN bits)
{
    return N(as_half)(N(convert_ushort)(bits));
}

uintN ulpmap_to_f16(halfN a)
{
    return convert_uintN(N(as_ushort)(a));
}
