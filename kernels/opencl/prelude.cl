// What several of the functions under test share.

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
