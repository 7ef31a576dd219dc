uintN exact(doubleN a)
{
    doubleN whole = isnan(a) ? (doubleN)0.0 : clamp(trunc(a), -0x1p31, 0x1p31 - 1.0);
    return as_uintN(convert_intN(whole));
}
