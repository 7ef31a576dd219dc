// What --prec-sqrt=false makes of sqrtf. It has no intrinsic.
__device__ float apply(float a)
{
    float root;
    asm("sqrt.approx.f32 %0, %1;" : "=f"(root) : "f"(a));
    return root;
}
