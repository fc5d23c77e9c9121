/* The table of product kernels for one instruction set and one compute type. */
#include "backend/cpu/kernels/gemm/batched_small.h"
#include "backend/cpu/kernels/gemm/lanewise.h"
#include "backend/cpu/kernels/gemm/outer.h"
#include "backend/cpu/kernels/gemm/short_dots.h"
#include "backend/cpu/kernels/gemm/small_k.h"
#include "backend/cpu/kernels/gemm/transposed.h"

/* The arithmetic ceiling for roofline.c: independent chains of multiply-adds, and no memory. */
static int64_t peak(int64_t rounds) {
    enum { CHAINS = VECTOR_BYTES == 16 ? 14 : 12 }; /* at least latency times throughput */
    volatile part opaque = 1; /* so that the compiler can neither predict the sums nor drop them */
    const vector factor = broadcast(opaque), addend = broadcast(opaque - 1);
    vector sums[CHAINS];
    UNROLLED_FOR (int i = 0; i < CHAINS; i++)
        sums[i] = broadcast(opaque);
    for (int64_t round = 0; round < rounds; round++)
        UNROLLED_FOR (int i = 0; i < CHAINS; i++)
            sums[i] = multiply_add(sums[i], factor, addend);
    UNROLLED_FOR (int i = 1; i < CHAINS; i++)
        sums[0] += sums[i];
    UNROLLED_FOR (int i = 0; i < LANES * PARTS; i++)
        opaque = sums[0][i];
    return rounds * CHAINS * LANES / PARTS;
}

#define ROWS_FOR(one, two, three, four)                                                            \
    { 0, (one) / PARTS, (two) / PARTS, (three) / PARTS, (four) / PARTS }
#define EXPAND_ROWS(rows) ROWS_FOR(rows)

const ek_kernels FOR_ISA(ek_kernels_, COMPUTE_SUFFIX) = {
    .outer = outer,
    .dot = dot,
    .lanes = across_lanes,
    .batched_small = batched_small,
    .small_k = IS_INTEGER ? NULL : small_k,
    .dot_list = dot_list,
    .lanes_list = lanes_list,

    .product_for = product_for,
    .short_dots = short_dots,
    .peak = peak,
    .lane_count = LANES,
    .tile_vectors = TILE_VECTORS,
    .tile_rows = EXPAND_ROWS(TILE_ROWS),
};
