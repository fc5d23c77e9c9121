/* The definitions that make the kernels' text OpenCL C 1.2. cuda/prelude.cu defines the same
 * names. */
#if USES_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define DEVICE static inline __attribute__((always_inline))
/* Not static: PoCL crashes if the address of shared memory is propagated into such a function. */
#define OUT_OF_LINE __attribute__((noinline))
#define GLOBAL __global
#define CONSTANT __constant
#define SHARED __local
#define SHARED_ARRAY                                                                               \
    __local __attribute__((aligned(sizeof(REAL) * PACK < 16 ? 16 : sizeof(REAL) * PACK)))

#define THREAD (THREADS == 1 ? 0 : (unsigned)get_local_id(0))
#define BLOCK get_group_id(0)
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)

/* A device may allow a kernel only 1024 bytes of arguments, so they come in a buffer. */
#define KERNEL                                                                                     \
    __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void einkern(                    \
        __global A_ACCESS void *restrict a, __global const void *restrict b,                       \
        __global void *restrict c, __global const void *alpha_factor,                              \
        __global const void *beta_factor, __global const void *load_0,                             \
        __global const void *load_1, __global const void *load_2, __global const void *load_3,     \
        __global const void *load_4, __global const void *load_5,                                  \
        __constant ek_gpu_arguments *given)
#define ARGUMENTS given

/* PACK reals, which can be multiplied by a real and added to. */
#define PASTE(left, right) left##right
#define VECTOR_OF(type, width) PASTE(type, width)
#if PACK == 1
typedef REAL pack;
#else
typedef VECTOR_OF(REAL, PACK) pack;
#endif

/* An OpenCL pointer is to one address space, so it cannot choose between global memory and a
 * private copy as in cuda/prelude.cu. A vector's elements are read and written in place. */
typedef char vector_room;
#define vector_target(room, at, bytes) (at)
#define read_vector(room, at, bytes) (at)
#define write_vector(room, at, bytes)

DEVICE float load_f16(__global const void *data, long i) {
    return vload_half(0, (__global const half *)data + i);
}

DEVICE void store_f16(__global void *data, long i, float value) {
    vstore_half_rte(value, 0, (__global half *)data + i);
}

/* A product that is rounded by itself, and never fused with an addition. */
#if USES_F64
DEVICE double rounded_product(double x, double y) {
#else
DEVICE float rounded_product(float x, float y) {
#endif
#pragma OPENCL FP_CONTRACT OFF
    return x * y;
}

#define float_from_bits as_float
#define bits_from_float as_uint
