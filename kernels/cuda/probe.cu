// The least that a working device can do.
extern "C" __global__ void probe(unsigned *value)
{
    *value += 1;
}
