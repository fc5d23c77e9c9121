/* From a front end's problem to a back end's run. */
#include "runtime/run.h"

#include "problem/layout.h"
#include "problem/matrices.h"
#include "runtime/execute.h"

const ek_options ek_default_options;

void ek_explain_bad_pointer(int operand, ek_dtype dtype, const void *data) {
    if (!data)
        ek_set_error("the data of %s is NULL", ek_operand_name(operand).text);
    else
        ek_set_error("the data of %s is not aligned to the %d bytes of %s",
                     ek_operand_name(operand).text, (int)ek_alignment_of(dtype),
                     ek_dtype_name(dtype));
}

ek_status ek_run_plan(ek_context *context, const ek_backend_plan *plan, const ek_call *call,
                      const ek_options *options) {
    const ek_backend *const backend = context->device.backend;
    if (plan->workspace_bytes == 0)
        return backend->run(plan, call);

    ek_call equipped = *call;
    if (options->workspace) {
        EK_TRY(ek_check_workspace(options, plan->workspace_bytes));
        equipped.workspace = options->workspace;
        return backend->run(plan, &equipped);
    }
    ek_workspace *workspace;
    EK_TRY(ek_workspace_acquire(&context->workspaces, plan->workspace_bytes, &workspace));
    equipped.workspace = workspace->memory;
    const ek_status status = backend->run(plan, &equipped);
    ek_workspace_release(&context->workspaces, workspace);
    return status;
}

__attribute__((noinline)) static ek_status run_cached(ek_context *context,
                                                      const ek_problem *problem,
                                                      const ek_call *call,
                                                      const ek_options *options) {
    ek_cache_entry *entry;
    EK_TRY(ek_cache_acquire(&context->cache, &context->device, problem, &entry));
    const ek_status status = ek_run_plan(context, entry->plan, call, options);
    ek_cache_release(entry);
    return status;
}

ek_status ek_run_problem(ek_context *context, const ek_problem *problem, const ek_call *call,
                         const ek_options *options) {
    const ek_device *const device = &context->device;
    if (device->backend->run_small && device->backend->run_small(device, problem, call))
        return EK_OK;
    return run_cached(context, problem, call, options);
}

static ek_status check_and_run(ek_context *context, const ek_problem *problem, const ek_call *call,
                               const ek_span spans[EK_OPERANDS], const ek_options *options) {
    bool overlaps;
    EK_TRY(ek_check_data(problem, call, spans, &overlaps));
    return overlaps ? ek_run_overlapping(context, problem, call)
                    : ek_run_problem(context, problem, call, options);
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
    if (*status == EK_OK)
        *status = check_and_run(context, &problem, &call, spans, options);
    return true;
}
