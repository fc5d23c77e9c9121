/* From a front end's problem to its run. */
#include "runtime/execute.h"

#include "problem/matrices.h"
#include "runtime/memory/placement.h"
#include "runtime/run.h"
#include "runtime/watch.h"

__attribute__((noinline)) static ek_status
run_as_job(ek_context *context, const ek_problem *problem, const ek_call *call,
           const ek_view *const views[EK_OPERANDS], const ek_options *options) {
    const ek_residency where = ek_residency_of(views);
    return ek_run_job(&(ek_job){context, problem, call, &where, options->queue, NULL}, NULL);
}

static ek_status check_and_run(ek_context *context, const ek_problem *problem, ek_call *call,
                               const ek_span spans[EK_OPERANDS], const ek_options *options) {
    bool overlaps;
    EK_TRY(ek_check_built(ek_problem_dtypes(problem)));
    EK_TRY(ek_check_data(problem, call, spans, &overlaps));
    ek_watch(&context->host, problem, NULL);
    if (overlaps)
        return ek_run_overlapping(&context->host, problem, call);
    call->workspace = options->workspace;
    call->workspace_bytes = options->workspace_bytes;
    return ek_run_problem(&context->host, problem, call);
}

ek_status ek_execute(ek_problem *problem, const ek_view *const views[EK_OPERANDS],
                     const ek_options *options) {
    options = options ? options : &ek_default_options;
    ek_context *context;
    ek_call call;
    EK_TRY(ek_complete(problem, views, options, &context, &call));
    EK_TRY(ek_problem_canonicalize(problem));
    if (problem->empty_output)
        return EK_OK;
    if (EK_UNLIKELY(ek_needs_job(context, views, options)))
        return run_as_job(context, problem, &call, views, options);
    ek_span spans[EK_OPERANDS];
    ek_problem_spans(problem, spans);
    return check_and_run(context, problem, &call, spans, options);
}

__attribute__((hot, flatten)) bool ek_execute_matrices(const ek_view *a, const ek_view *b,
                                                       const ek_view *c, const ek_options *options,
                                                       ek_status *status) {
    const ek_view *const views[] = {a, b, c};
    ek_problem problem;
    ek_span spans[EK_OPERANDS];
    if (!ek_lower_matrices(views, &problem, spans))
        return false;
    options = options ? options : &ek_default_options;
    ek_context *context;
    ek_call call;
    *status = ek_complete(&problem, views, options, &context, &call);
    if (*status == EK_OK && EK_UNLIKELY(context->has_accelerator || options->queue))
        *status = run_as_job(context, &problem, &call, views, options);
    else if (*status == EK_OK)
        *status = check_and_run(context, &problem, &call, spans, options);
    return true;
}
