/* From a front end's problem to a back end's run. */
#include "runtime/run.h"

#include "problem/derived.h"
#include "problem/layout.h"
#include "problem/matrices.h"
#include "runtime/execute.h"
#include "runtime/memory/job.h"
#include "runtime/watch.h"

#include <inttypes.h>

const ek_options ek_default_options;

void ek_explain_bad_pointer(int operand, ek_dtype dtype, const void *data) {
    if (!data)
        ek_set_error("the data of %s is NULL", ek_operand_name(operand).text);
    else
        ek_set_error("the data of %s is not aligned to the %d bytes of %s",
                     ek_operand_name(operand).text, (int)ek_alignment_of(dtype),
                     ek_dtype_name(dtype));
}

ek_status ek_check_region(ek_space *space, int operand, ek_dtype dtype, ek_region region,
                          ek_region *found) {
    EK_TRY(ek_check_address(operand, space ? EK_BOOL : dtype, region.buffer));
    ek_region whole = {NULL, (int64_t)(uintptr_t)region.buffer, INT64_MAX};
    if (space) {
        EK_TRY(ek_space_check(space));
        const ek_status status =
            space->operations->locate(space, region.buffer, operand == EK_C, &whole);
        if (status != EK_OK)
            return EK_FAIL(status, "the data of %s: %s", ek_operand_name(operand).text,
                           ek_last_error());
    }
    if (whole.buffer && (region.offset < 0 || region.offset + region.bytes > whole.bytes))
        return EK_FAIL(EK_ERROR_SHAPE,
                       "%s reaches from byte %" PRId64 " to %" PRId64 " of a buffer of %" PRId64,
                       ek_operand_name(operand).text, region.offset, region.offset + region.bytes,
                       whole.bytes);
    *found = (ek_region){whole.buffer, whole.offset + region.offset, region.bytes};
    return whole.buffer ? EK_OK : ek_check_address(operand, dtype, region.buffer);
}

ek_status ek_run_plan(ek_engine *engine, const ek_backend_plan *plan, const ek_call *call,
                      const ek_options *options) {
    const ek_backend *const backend = engine->device.backend;
    if (plan->workspace_bytes == 0)
        return backend->run(plan, call);

    ek_call equipped = *call;
    if (options->workspace) {
        EK_TRY(ek_check_workspace(options, plan->workspace_bytes - plan->spare_workspace_bytes));
        if (options->workspace_bytes < plan->workspace_bytes)
            equipped.workspace_shortfall = plan->workspace_bytes - options->workspace_bytes;
        equipped.workspace = options->workspace;
        return backend->run(plan, &equipped);
    }
    ek_workspace *workspace;
    EK_TRY(ek_workspace_acquire(&engine->workspaces, plan->workspace_bytes, &workspace));
    equipped.workspace = workspace->memory;
    const ek_status status = backend->run(plan, &equipped);
    ek_workspace_release(&engine->workspaces, workspace);
    return status;
}

__attribute__((noinline)) static ek_status run_cached(ek_engine *engine, const ek_problem *problem,
                                                      const ek_call *call,
                                                      const ek_options *options) {
    ek_cache_entry *entry;
    EK_TRY(ek_cache_acquire(&engine->cache, &engine->device, problem, &entry));
    const ek_status status = ek_run_plan(engine, entry->plan, call, options);
    ek_cache_release(entry);
    return status;
}

ek_status ek_run_problem(ek_engine *engine, const ek_problem *problem, const ek_call *call,
                         const ek_options *options) {
    const ek_device *const device = &engine->device;
    if (device->backend->run_small && device->backend->run_small(device, problem, call))
        return EK_OK;
    return run_cached(engine, problem, call, options);
}

ek_status ek_finish_problem(ek_engine *engine, const ek_problem *problem, const ek_call *call) {
    const ek_status status = ek_run_problem(engine, problem, call, &ek_default_options);
    if (status != EK_ERROR_MEMORY || engine->device.space)
        return status;
    engine->device.backend->run_without_memory(&engine->device, problem, call);
    return EK_OK;
}

ek_status ek_run_copy(ek_engine *engine, int operand, ek_placed from, ek_placed to, void *queue) {
    ek_problem copy;
    EK_TRY(ek_derive_copy(from.problem, to.problem, operand, &copy));
    ek_call call = ek_plain_call(copy.accumulator);
    call.data[EK_A] = from.data;
    call.data[EK_C] = to.data;
    call.offset[EK_A] = from.offset;
    call.offset[EK_C] = to.offset;
    call.queue = queue;
    return ek_run_problem(engine, &copy, &call, &ek_default_options);
}

__attribute__((noinline)) static ek_status
run_as_job(ek_context *context, const ek_problem *problem, const ek_call *call,
           const ek_view *const views[EK_OPERANDS], const ek_options *options) {
    const ek_residency where = ek_residency_of(views);
    return ek_run_job(&(ek_job){context, problem, call, &where, options->queue, NULL}, NULL);
}

static ek_status check_and_run(ek_context *context, const ek_problem *problem, const ek_call *call,
                               const ek_span spans[EK_OPERANDS], const ek_options *options) {
    bool overlaps;
    EK_TRY(ek_check_data(problem, call, spans, &overlaps));
    ek_watch(&context->host, problem, NULL);
    return overlaps ? ek_run_overlapping(&context->host, problem, call)
                    : ek_run_problem(&context->host, problem, call, options);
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
