/* The direct strategy: a small batch of matrix products goes straight to the kernel. */
#ifndef EK_BACKEND_CPU_DIRECT_H
#define EK_BACKEND_CPU_DIRECT_H

#include "backend/cpu/strategy.h"

/* The scratch memory that a small problem may take from its caller's stack. */
enum { EK_STACK_BYTES = 16 << 10 };

/* It points into its problem. */
typedef struct {
    const ek_isa *isa;
    const ek_problem *problem;
    const ek_dimension *m, *n, *k;
    int a, b; /* the inputs that are read by scalars and by vectors */
    int vectors;
    int64_t depth; /* of a block of k */
} ek_direct;

/* Whether the direct strategy can serve a small problem, and should. */
bool ek_plan_direct(const ek_planner *planner, const ek_problem *problem, ek_direct *direct);

void ek_run_direct(const ek_direct *direct, const ek_call *call);

/* Both in one, for a problem that has no plan. Returns false if it has done nothing. */
bool ek_try_direct(const ek_device *device, const ek_problem *problem, const ek_call *call);

#endif
