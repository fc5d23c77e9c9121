/* What lets a C++ compiler take CUDA C for the host. The double's NVRTC puts a kernel after it. */
#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__
#define __shared__ static /* one block runs at a time */
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(threads, blocks)
#define __syncthreads() barrier()
#define __uint_as_float(bits) __builtin_bit_cast(float, (unsigned)(bits))
#define __float_as_uint(value) __builtin_bit_cast(unsigned, (float)(value))
#define sqrt(x) ((decltype(+(x)))__builtin_sqrt(x))
#define fabs(x) ((decltype(+(x)))__builtin_fabs(x))
#define min(a, b) ((a) < (b) ? (a) : (b))

#ifdef __aarch64__
typedef __fp16 half;
#else
typedef _Float16 half;
#endif

extern "C" {
struct coordinates {
    unsigned x;
} threadIdx, blockIdx;
void (*barrier)();
}
