/* Checking the caller's pointers and buffers. */
#ifndef EK_RUNTIME_MEMORY_CHECKS_H
#define EK_RUNTIME_MEMORY_CHECKS_H

#include "backend/backend.h"
#include "base/error.h"

__attribute__((cold, noinline)) void ek_explain_bad_pointer(int operand, ek_dtype dtype,
                                                            const void *data);

static inline ek_status ek_check_address(int operand, ek_dtype dtype, const void *data) {
    if (data && !((uintptr_t)data & (uintptr_t)(ek_alignment_of(dtype) - 1)))
        return EK_OK;
    ek_explain_bad_pointer(operand, dtype, data);
    return EK_ERROR_ARGUMENT;
}

/* Checks an operand's bytes, in a space or (for NULL) on the host, and finds where they lie in a
 * form that can be compared with another's. */
ek_status ek_check_region(ek_space *space, int operand, ek_dtype dtype, ek_region region,
                          ek_region *found);

static inline ek_status ek_check_pointer(const ek_problem *problem, const ek_call *call,
                                         int operand) {
    return ek_check_address(operand, problem->dtype[operand], call->data[operand]);
}

static inline ek_status ek_check_input(const ek_problem *problem, const ek_call *call,
                                       const ek_span spans[EK_OPERANDS], int input,
                                       bool *overlaps) {
    const int64_t distance = (int64_t)((uintptr_t)call->data[input] - (uintptr_t)call->data[EK_C]);
    if (EK_UNLIKELY(ek_spans_meet(spans[input], distance, spans[EK_C])))
        *overlaps |= ek_problem_overlaps(problem, input,
                                         distance + spans[input].end - 1 - spans[EK_C].begin);
    return ek_check_pointer(problem, call, input);
}

/* Checks a call's pointers, and finds whether its output may overlap an input. */
static inline ek_status ek_check_data(const ek_problem *problem, const ek_call *call,
                                      const ek_span spans[EK_OPERANDS], bool *overlaps) {
    EK_TRY(ek_check_pointer(problem, call, EK_C));
    *overlaps = false;
    if (problem->inputs > 0)
        EK_TRY(ek_check_input(problem, call, spans, EK_A, overlaps));
    if (problem->inputs > 1)
        EK_TRY(ek_check_input(problem, call, spans, EK_B, overlaps));
    return EK_OK;
}

#endif
