// OpenCL's round() is the catalogue's roundaway.
floatN apply(floatN a)
{
    return rint(a);
}
