// Not saturated, so that out-of-range lanes show what the device does.
intN apply(floatN a)
{
    return convert_intN(a);
}
