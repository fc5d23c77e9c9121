/* The alpha and beta of a BLAS routine, which a device may be alone in knowing. */
#ifndef EK_RUNTIME_MEMORY_FACTORS_H
#define EK_RUNTIME_MEMORY_FACTORS_H

#include "problem/routine.h"
#include "runtime/memory/job.h"

/* Multiplies a call's alpha or beta by a view's one element: now if the host has it at hand, and
 * otherwise on the device. */
ek_status ek_bind_factor(const ek_job *job, ek_engine *engine, const ek_view *view, int which,
                         ek_call *call);

/* Classifies beta and, as the BLAS has it, drops a product whose alpha is 0. Returns false if that
 * leaves nothing to do. */
static inline bool ek_apply_blas_rules(ek_problem *problem, ek_call *call) {
    const ek_dtype dtype = problem->accumulator;
    const bool is_known = !call->factors[EK_BETA].buffer;
    call->beta_class = ek_is_zero(&call->beta, dtype)              ? EK_BETA_ZERO
                       : is_known && ek_is_one(&call->beta, dtype) ? EK_BETA_ONE
                                                                   : EK_BETA_OTHER;
    problem->beta_class = (uint8_t)call->beta_class;
    if (EK_UNLIKELY(problem->work <= EK_APPLY && ek_is_zero(&call->alpha, dtype)))
        ek_problem_drop_product(problem);
    if (EK_UNLIKELY(problem->empty_sum))
        call->factors[EK_ALPHA].buffer = NULL;
    return !problem->empty_sum || call->beta_class != EK_BETA_ONE;
}

#endif
