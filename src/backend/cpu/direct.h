/* The direct strategy: a small batch of matrix products goes straight to the kernel. */
#ifndef EK_BACKEND_CPU_DIRECT_H
#define EK_BACKEND_CPU_DIRECT_H

#include "backend/cpu/strategy.h"

/* The scratch memory that a small problem may take from its caller's stack. */
enum { EK_STACK_BYTES = 16 << 10 };

typedef struct {
    const ek_isa *isa;
    const ek_kernels *kernels;
    const ek_problem *problem;
    const ek_dimension *batch, *m, *n, *k;
    int a, b; /* the operands that are read by scalars and by vectors */
    int vectors;
    int64_t depth; /* of a block of k */
} ek_direct;

/* Whether the direct strategy can serve a small problem, and should. The result points into it. */
bool ek_plan_direct(const ek_planner *planner, const ek_problem *problem, ek_direct *direct);

void ek_run_direct(const ek_direct *direct, const ek_call *call);

#endif
