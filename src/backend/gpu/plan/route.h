/* A route takes a contraction through the maker's matrix products, cuBLAS on CUDA:
 *
 *     for each slab
 *         permute A and B into scratch memory, if they need it
 *         for each call: multiply a strided batch of matrices
 *         permute C out of scratch memory, if it needs it
 *
 * A slab is the whole problem unless the copies would not fit the scratch memory. The axes that are
 * neither M, N nor K of the matrices are the batch, in which an input may have a stride of 0, and
 * beyond one of them the calls. */
#ifndef EK_BACKEND_GPU_PLAN_ROUTE_H
#define EK_BACKEND_GPU_PLAN_ROUTE_H

#include "backend/gpu/plan/plan.h"

/* Nested loops, the fastest first, with each operand's stride in elements. */
typedef struct {
    int rank;
    int64_t turns;
    ek_dimension dimensions[EK_MAX_DIMENSIONS];
} ek_gpu_loop;

/* For how many turns in a row an operand stays where it is. */
static inline int64_t ek_gpu_turns_in_place(const ek_gpu_loop *loop, int operand) {
    int64_t turns = 1;
    for (int d = 0; d < loop->rank && loop->dimensions[d].stride[operand] == 0; d++)
        turns *= loop->dimensions[d].extent;
    return turns;
}

typedef struct ek_gpu_route {
    bool permutes[EK_OPERANDS];
    bool exchanges; /* the product's first matrix is B, since C is contiguous along N */
    ek_gpu_gemm gemm;
    ek_gpu_loop slabs; /* through the caller's operands, with those of the sum first */
    ek_gpu_loop calls; /* through what is multiplied */
    int64_t scratch_offset[EK_OPERANDS], scratch_bytes;
    ek_gpu_pass copies[EK_OPERANDS];
} ek_gpu_route;

/* Sets *route to the cheapest, if it is cheaper than reading the operands in place with
 * `own`, which is one pass. Otherwise it is NULL. */
ek_status ek_gpu_find_route(const ek_gpu_planner *planner, const ek_problem *problem,
                            const ek_gpu_pass *own, bool allows_tf32, ek_arena *arena,
                            ek_gpu_route **route);

/* If it answers EK_ERROR_UNSUPPORTED, it has written nothing to the output. */
ek_status ek_gpu_run_route(const ek_gpu_plan *plan, const ek_call *call);

#endif
