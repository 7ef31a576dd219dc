// Evaluates `apply` on one vector a work-item. Operands come from a buffer, one row of `count`
// lanes each, so that the compiler cannot fold them.
kernel void ENTRY(global const uint *operands, uint count, global uint *out)
{
    size_t item = get_global_id(0);
#define OPERAND(row) AS_OPERAND(vloadN(item, operands + (size_t)(row) * count))
    vstoreN(as_uintN(apply(OPERANDS)), item, out);
#undef OPERAND
}
