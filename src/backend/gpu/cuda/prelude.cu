/* The definitions that make the kernels' text CUDA C. opencl/prelude.cl defines the same names. */
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#define DEVICE static __device__ __forceinline__
#define OUT_OF_LINE static __device__ __noinline__
#define GLOBAL
#define CONSTANT const
#define SHARED
#define SHARED_ARRAY __shared__ __align__(16)

#define THREAD threadIdx.x
#define BLOCK blockIdx.x
#define BARRIER() __syncthreads()

/* Kernels take the address of their arguments. Without __grid_constant__, each thread would first
 * copy them to local memory. */
#if __CUDA_ARCH__ >= 700
#define IN_PLACE __grid_constant__
#else
#define IN_PLACE
#endif

#define KERNEL                                                                                     \
    extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)                         \
        einkern(A_ACCESS void *__restrict__ a, const void *__restrict__ b, void *__restrict__ c,   \
                const void *alpha_factor, const void *beta_factor, const void *load_0,             \
                const void *load_1, const void *load_2, const void *load_3, const void *load_4,    \
                const void *load_5, const IN_PLACE ek_gpu_arguments given)
#define ARGUMENTS (&given)

/* PACK reals, which can be multiplied by a real and added to. */
struct __align__(sizeof(REAL) * PACK < 16 ? sizeof(REAL) * PACK : 16) pack {
    REAL lanes[PACK];
};

DEVICE pack operator*(REAL factor, pack x) {
#pragma unroll
    for (int i = 0; i < PACK; i++)
        x.lanes[i] *= factor;
    return x;
}

DEVICE pack operator+(pack x, pack y) {
#pragma unroll
    for (int i = 0; i < PACK; i++)
        x.lanes[i] += y.lanes[i];
    return x;
}

/* A vector of 4, 8 or 16 bytes that is aligned to its size moves with one instruction, between
 * memory and a vector_room in registers. For fewer `bytes`, its elements are read and written in
 * place. */
typedef uint4 vector_room;

DEVICE void move_vector(void *to, const void *from, int bytes) {
    if (bytes == 16)
        *(uint4 *)to = *(const uint4 *)from;
    else if (bytes == 8)
        *(uint2 *)to = *(const uint2 *)from;
    else if (bytes == 4)
        *(uint *)to = *(const uint *)from;
}

DEVICE void *vector_target(vector_room *room, const void *at, int bytes) {
    return bytes < 4 ? (void *)at : room;
}

DEVICE const void *read_vector(vector_room *room, const void *at, int bytes) {
    move_vector(room, at, bytes);
    return vector_target(room, at, bytes);
}

DEVICE void write_vector(const vector_room *room, void *at, int bytes) {
    move_vector(at, room, bytes);
}

DEVICE float load_f16(const void *data, long i) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(((const ushort *)data)[i]));
    return value;
}

DEVICE void store_f16(void *data, long i, float value) {
    ushort bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    ((ushort *)data)[i] = bits;
}

/* A product that is rounded by itself, and never fused with an addition. */
#if USES_F64
#define rounded_product __dmul_rn
#else
#define rounded_product __fmul_rn
#endif

#define DIVIDES_EXACTLY 1 /* f32 division and square roots are correctly rounded */

#define mul_hi __umulhi

#define float_from_bits __uint_as_float
#define bits_from_float __float_as_uint
