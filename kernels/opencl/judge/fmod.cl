doubleN exact(doubleN a, doubleN b)
{
    return fmod(a, b);
}
