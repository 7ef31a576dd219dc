// Evaluates `apply` on one lane a thread. Operands come from a buffer, one row of `count` lanes
// each, so that the compiler cannot fold them.
extern "C" __global__ void ENTRY(const TAKES *operands, unsigned count, void *out)
{
    size_t lane = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
#define OPERAND(row) operands[(size_t)(row) * count + lane]
    // `cvti` gives its integer as a float, so only `apply` knows the type of its output.
    if (lane < count)
        static_cast<decltype(apply(OPERANDS)) *>(out)[lane] = apply(OPERANDS);
#undef OPERAND
}
