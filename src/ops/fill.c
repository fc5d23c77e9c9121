/* Filling a view: a copy from one value, with a stride of 0 along every axis. */
#include "problem/layout.h"
#include "runtime/memory/job.h"
#include "runtime/run.h"

#include <einkern/tensor.h>

ek_status ek_fill(const ek_view *output, ek_scalar value, const ek_options *options) {
    int64_t strides[EK_MAX_RANK];
    EK_TRY(ek_read_strides(output, EK_C, strides));
    if (value.dtype == EK_DTYPE_AUTO)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the value to fill with is not given");
    ek_problem problem;
    ek_problem_begin(&problem, 1);
    for (int axis = 0; axis < output->rank; axis++)
        ek_problem_add(&problem, output->shape[axis], 0, 0, strides[axis]);

    /* As an alpha, the value is checked and converted to the accumulator's type. */
    ek_options own = options ? *options : ek_default_options;
    own.alpha = value;
    own.beta = (ek_scalar){0};
    own.accumulator = EK_DTYPE_AUTO;
    const ek_view input = {.dtype = output->dtype};
    const ek_view *const views[] = {&input, NULL, output};
    ek_context *context;
    ek_call call;
    EK_TRY(ek_complete(&problem, views, &own, &context, &call));
    EK_TRY(ek_problem_canonicalize(&problem));
    if (problem.empty_output)
        return EK_OK;

    ek_value constant = call.alpha;
    call.alpha = ek_one(problem.accumulator);
    call.data[EK_A] = &constant;
    problem.dtype[EK_A] = problem.dtype[EK_B] = problem.accumulator;
    ek_residency where = ek_residency_of(views);
    where.residence[EK_A] = EK_CONSTANT;
    return ek_run_job(&(ek_job){context, &problem, &call, &where, own.queue, NULL}, NULL);
}
