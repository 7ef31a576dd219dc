// The parts of scalar OpenCL C that ../judge, ../opencl/sweep and ../opencl/search use, so that CUDA can
// share their source. This comes after the function under test, which never sees these names.

typedef unsigned int uint;
typedef unsigned long long ulong;

// Reinterpreting and converting.

template <typename To, typename From> __device__ To reinterpreted(From value)
{
    static_assert(sizeof(To) == sizeof(From), "as_type needs types of one size");
    To bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#define as_int reinterpreted<int>
#define as_uint reinterpreted<uint>
#define as_long reinterpreted<long>
#define as_ulong reinterpreted<ulong>
#define as_float reinterpreted<float>
#define as_double reinterpreted<double>

#define convert_int static_cast<int>
#define convert_uint static_cast<uint>
#define convert_long static_cast<long>
#define convert_float static_cast<float>
#define convert_double static_cast<double>

// Mathematics. The other functions have the same names in CUDA.
// The F32_ constants are defined after this file, and before any use of these macros.

#undef NAN
#undef INFINITY
#define NAN as_float(F32_QUIET_NAN)
#define INFINITY as_float(F32_INFINITY)

template <typename T> __device__ T clamp(T value, T lowest, T highest)
{
    return min(max(value, lowest), highest);
}

template <typename T> __device__ T select(T if_false, T if_true, bool test)
{
    return test ? if_true : if_false;
}

__device__ double sign(double a)
{
    return a > 0.0 ? 1.0 : a < 0.0 ? -1.0 : a == 0.0 ? a : 0.0;
}

__device__ uint clz(uint bits) { return __clz(bits); }
__device__ uint mul_hi(uint a, uint b) { return __umulhi(a, b); }

// Work-items, in two dimensions.

__device__ uint get_local_id(uint dimension) { return dimension ? threadIdx.y : threadIdx.x; }
__device__ uint get_group_id(uint dimension) { return dimension ? blockIdx.y : blockIdx.x; }

__device__ size_t get_global_id(uint dimension)
{
    size_t group = dimension ? blockDim.y : blockDim.x;
    return get_group_id(dimension) * group + get_local_id(dimension);
}

__device__ uint atomic_add(uint *total, uint amount) { return atomicAdd(total, amount); }
__device__ uint atomic_max(uint *total, uint value) { return atomicMax(total, value); }
#define barrier(fences) __syncthreads()

// Keywords. These come last, since they change the meaning of plain C++.

#undef __global__ // It expands to the word `global`, which is defined as nothing below.
#define kernel extern "C" __attribute__((__global__))
#define global
#define local
#define restrict __restrict__
#define GROUP_SHARED __shared__
#define long long long // On Windows, a long has 32 bits.
