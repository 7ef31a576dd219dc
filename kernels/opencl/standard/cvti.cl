// Not saturated, so that out-of-range lanes show what the device does.
floatN apply(floatN a)
{
    return convert_floatN(convert_intN(a));
}
