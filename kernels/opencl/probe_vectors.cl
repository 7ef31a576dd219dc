// Passes the widest vectors to built-in functions. A CPU driver crashes, hangs or garbles these if
// it compiles for one instruction set and links built-ins that were made for another.
// Each of the 32 values comes out as its own square, to within rounding.
kernel void probe(global float *values)
{
    float16 x = vload16(0, values);
    vstore16(exp(2.0f * log(x)), 0, values);
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
    double16 y = convert_double16(vload16(1, values));
    vstore16(convert_float16(exp(2.0 * log(y))), 1, values);
#else
    float16 y = vload16(1, values);
    vstore16(y * y, 1, values);
#endif
}
