/* From a front end's problem to a back end's run. */
#include "runtime/run.h"

#include "runtime/execute.h"
#include "runtime/options.h"

const ek_options ek_default_options;

ek_status ek_complete(ek_problem *problem, const ek_view *const views[EK_OPERANDS],
                      const ek_options *options, ek_context **context, ek_call *call) {
    const ek_view *const a = views[EK_A], *const b = views[EK_B] ? views[EK_B] : a;
    const ek_dtype output = views[EK_C]->dtype;
    problem->dtype[EK_A] = (uint8_t)a->dtype;
    problem->dtype[EK_B] = (uint8_t)b->dtype;
    problem->dtype[EK_C] = (uint8_t)output;
    problem->conjugate[EK_A] = a->flags && ek_is_complex(a->dtype);
    problem->conjugate[EK_B] = views[EK_B] && b->flags && ek_is_complex(b->dtype);

    if (options == &ek_default_options && a->dtype == output && b->dtype == output) {
        problem->accumulator = (uint8_t)ek_widened(output);
        *call = ek_plain_call(problem->accumulator);
    } else {
        EK_TRY(ek_read_options(options, problem->dtype, &problem->accumulator, call));
    }
    problem->beta_class = (uint8_t)call->beta_class;
    call->data[EK_A] = a->data;
    call->data[EK_B] = b->data;
    call->data[EK_C] = views[EK_C]->data;

    *context = options->context;
    EK_TRY(ek_resolve_context(context));
    return ek_problem_canonicalize(problem);
}

ek_status ek_run_plan(ek_context *context, const ek_backend_plan *plan, const ek_call *call,
                      const ek_options *options) {
    const ek_backend *const backend = context->device.backend;
    if (plan->workspace_bytes == 0)
        return backend->run(plan, call);

    ek_call equipped = *call;
    if (options->workspace) {
        if (options->workspace_bytes < plan->workspace_bytes)
            return EK_FAIL(EK_ERROR_ARGUMENT, "the workspace has %zu bytes, but %zu are needed",
                           options->workspace_bytes, plan->workspace_bytes);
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

ek_status ek_run_problem(ek_context *context, const ek_problem *problem, const ek_call *call,
                         const ek_options *options) {
    const ek_device *const device = &context->device;
    if (device->backend->run_small && device->backend->run_small(device, problem, call))
        return EK_OK;
    ek_cache_entry *entry;
    EK_TRY(ek_cache_acquire(&context->cache, device, problem, &entry));
    const ek_status status = ek_run_plan(context, entry->plan, call, options);
    ek_cache_release(entry);
    return status;
}

ek_status ek_execute(ek_problem *problem, const ek_view *const views[EK_OPERANDS],
                     const ek_options *options) {
    options = options ? options : &ek_default_options;
    ek_context *context;
    ek_call call;
    EK_TRY(ek_complete(problem, views, options, &context, &call));
    if (problem->empty_output)
        return EK_OK;
    ek_span spans[EK_OPERANDS];
    ek_problem_spans(problem, spans);
    bool overlaps;
    EK_TRY(ek_check_data(problem, &call, spans, &overlaps));
    return overlaps ? ek_run_overlapping(context, problem, &call)
                    : ek_run_problem(context, problem, &call, options);
}
