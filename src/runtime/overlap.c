/* An output that overlaps an input: compute it elsewhere, then copy it into place. */
#include "base/memory.h"
#include "runtime/run.h"

#include <string.h>

/* Copies the output of `from`, at `source`, to that of `to`, which differs only in its strides. */
static ek_status copy_output(ek_context *context, const ek_problem *from, void *source,
                             const ek_problem *to, void *target) {
    ek_problem copy;
    ek_problem_begin(&copy, 1);
    memset(copy.dtype, to->dtype[EK_C], sizeof copy.dtype);
    copy.accumulator = (uint8_t)ek_widened(to->dtype[EK_C]);
    copy.offset[EK_A] = from->offset[EK_C];
    copy.offset[EK_C] = to->offset[EK_C];
    for (int d = 0; d < ek_role_begin(to, EK_K); d++)
        ek_problem_add(&copy, to->dimensions[d].extent, from->dimensions[d].stride[EK_C], 0,
                       to->dimensions[d].stride[EK_C]);
    EK_TRY(ek_problem_canonicalize(&copy));
    ek_call call = ek_plain_call(copy.accumulator);
    call.data[EK_A] = source;
    call.data[EK_C] = target;
    return ek_run_problem(context, &copy, &call, &ek_default_options);
}

static ek_status run_aside(ek_context *context, const ek_problem *problem, const ek_problem *dense,
                           const ek_call *call, void *aside) {
    if (call->beta_class != EK_BETA_ZERO)
        EK_TRY(copy_output(context, problem, call->data[EK_C], dense, aside));
    ek_problem folded = *dense;
    EK_TRY(ek_problem_canonicalize(&folded));
    ek_call diverted = *call;
    diverted.data[EK_C] = aside;
    EK_TRY(ek_run_problem(context, &folded, &diverted, &ek_default_options));
    return copy_output(context, dense, aside, problem, call->data[EK_C]);
}

ek_status ek_run_overlapping(ek_context *context, const ek_problem *problem, const ek_call *call) {
    ek_problem dense = *problem;
    const size_t bytes =
        (size_t)(ek_problem_make_dense(&dense, EK_C) * ek_size_of(problem->dtype[EK_C]));
    _Alignas(EK_CACHE_LINE) char on_stack[EK_PAGE / 2];
    if (bytes <= sizeof on_stack)
        return run_aside(context, problem, &dense, call, on_stack);
    void *on_heap;
    EK_TRY(ek_allocate(bytes, &on_heap));
    const ek_status status = run_aside(context, problem, &dense, call, on_heap);
    ek_free(on_heap);
    return status;
}
