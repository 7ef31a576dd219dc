// The least that a working device can do.
kernel void probe(global uint *value)
{
    *value += 1;
}
