/* The caller's plans: a hold on a cached plan or sequence, and the options to run it with. */
#include "runtime/plan.h"

#include "runtime/execute.h"
#include "runtime/options.h"
#include "runtime/run.h"
#include "runtime/sequence.h"
#include "runtime/watch.h"

#include <stdlib.h>
#include <string.h>

ek_status ek_plan_initialise(ek_plan *plan, ek_problem *problem,
                             const ek_view *const views[EK_OPERANDS], const ek_options *options) {
    *plan =
        (ek_plan){.inputs = problem->inputs, .options = options ? *options : ek_default_options};
    EK_TRY(ek_complete(problem, views, &plan->options, &plan->context, &plan->call));
    EK_TRY(ek_problem_canonicalize(problem));
    plan->problem = *problem;
    ek_problem_spans(problem, plan->spans);
    memset(plan->call.data, 0, sizeof plan->call.data);
    plan->needs_job = ek_needs_job(plan->context, views, &plan->options);
    plan->where = ek_residency_of(views);
    return EK_OK;
}

ek_status ek_plan_settle_on(ek_plan *plan, ek_engine *engine) {
    if (plan->problem.empty_output)
        return EK_OK;
    EK_TRY(ek_check_dtypes(&engine->device, &plan->problem));
    return ek_cache_acquire(&engine->cache, &engine->device, &plan->problem, &plan->entry);
}

ek_engine *ek_plan_choose_engine(ek_plan *plan, const ek_demand *demand) {
    ek_trace trace = {0};
    ek_engine *const engine = ek_choose_engine(plan->context, demand, &trace);
    plan->placement_count = trace.count;
    memcpy(plan->placement, trace.comparisons, sizeof plan->placement);
    return engine;
}

void ek_plan_release(ek_plan *plan) {
    ek_cache_release(plan->entry);
    ek_sequence_release(plan->sequence);
}

ek_status ek_plan_publish(ek_plan *draft, ek_plan **plan) {
    ek_plan *const made = malloc(sizeof *made);
    if (!made) {
        ek_plan_release(draft);
        return EK_OUT_OF_MEMORY("a plan");
    }
    draft->context->holders++;
    *made = *draft;
    made->is_published = true;
    *plan = made;
    return EK_OK;
}

static void find_fast_path(ek_plan *plan) {
    const ek_problem *const problem = &plan->problem;
    if (!plan->entry || plan->needs_job || plan->options.queue || plan->context->host.is_watched ||
        problem->offset[EK_A] | problem->offset[EK_B] | problem->offset[EK_C])
        return;
    ek_fast_path *const fast_path = &plan->fast_path;
    const ek_shortcut shortcut = fast_path->shortcut = plan->entry->plan->shortcut;
    fast_path->scalars = ek_first_scaling(
        &plan->call, (bool[]){problem->conjugate[shortcut.a], problem->conjugate[shortcut.b]});
    fast_path->scaling = ek_is_bare_sum(problem, &plan->call) ? NULL : &fast_path->scalars;
    fast_path->misalignment = (uintptr_t)ek_alignment_of(problem->accumulator) - 1;
    for (int side = 0; side < 2; side++) {
        const ek_span input = plan->spans[side ? shortcut.b : shortcut.a],
                      output = plan->spans[EK_C];
        fast_path->reach[side] = (uintptr_t)(input.end - 1 - output.begin);
        fast_path->range[side] =
            (uintptr_t)(input.end - input.begin + output.end - output.begin - 1);
    }
}

ek_status ek_prepare(ek_problem *problem, const ek_view *const views[EK_OPERANDS],
                     const ek_options *options, ek_plan **plan) {
    EK_REQUIRE(plan);
    ek_plan draft;
    EK_TRY(ek_plan_initialise(&draft, problem, views, options));
    ek_demand demand = {0};
    ek_weigh_job(
        &(ek_job){draft.context, problem, &draft.call, &draft.where, draft.options.queue, NULL},
        EK_ALL_OPERANDS, &demand);
    EK_TRY(ek_plan_settle_on(&draft, ek_plan_choose_engine(&draft, &demand)));
    EK_TRY(ek_plan_publish(&draft, plan));
    find_fast_path(*plan);
    return EK_OK;
}

void ek_plan_destroy(ek_plan *plan) {
    if (!plan)
        return;
    if (plan->sequence && ek_is_large((int64_t)plan->sequence->info.workspace_bytes))
        ek_workspaces_clear(&plan->context->host.intermediates.large);
    ek_plan_release(plan);
    ek_context_destroy(plan->context);
    free(plan);
}

ek_status ek_plan_begin_run(const ek_plan *plan, const ek_options *options, ek_run *run) {
    *run = (ek_run){plan->call, plan->problem.accumulator, options ? options : &plan->options};
    if (!options)
        return EK_OK;
    if (options->context && options->context != plan->context)
        return EK_FAIL(EK_ERROR_ARGUMENT, "a plan runs in the context that it was made in");
    if (options->accumulator != EK_DTYPE_AUTO &&
        options->accumulator != plan->options.accumulator &&
        options->accumulator != plan->problem.accumulator)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the plan's accumulator is %s and cannot become %s",
                       ek_dtype_name(plan->problem.accumulator),
                       ek_dtype_name(options->accumulator));
    ek_options merged = *options;
    merged.accumulator = plan->options.accumulator;
    return ek_read_options(&merged, plan->problem.dtype, &run->accumulator, &run->call);
}

__attribute__((noinline)) ek_status ek_plan_run_job(const ek_plan *plan, const ek_run *run,
                                                    const ek_residency *where, ek_engine *engine) {
    ek_problem problem = plan->problem;
    problem.accumulator = run->accumulator;
    return ek_run_job(
        &(ek_job){plan->context, &problem, &run->call, where, run->options->queue, plan->entry},
        engine);
}

__attribute__((noinline)) static ek_status run_checking(const ek_plan *plan,
                                                        const void *const *inputs, void *output,
                                                        const ek_options *options) {
    EK_REQUIRE(plan);
    EK_REQUIRE(inputs);
    const ek_problem *const problem = &plan->problem;
    ek_run run;
    EK_TRY(ek_plan_begin_run(plan, options, &run));
    if (plan->sequence)
        return ek_sequence_run(plan->sequence, inputs, output, run.options, plan->is_published);
    if (!plan->entry)
        return EK_OK;
    for (int input = EK_A; input <= EK_B && input < problem->inputs; input++)
        run.call.data[input] = (void *)inputs[input];
    run.call.data[EK_C] = output;

    /* A job also serves what the plan does not cover: an overlap, or a wider accumulator. */
    bool needs_job =
        plan->needs_job || run.options->queue || run.accumulator != problem->accumulator;
    if (!needs_job)
        EK_TRY(ek_check_data(problem, &run.call, plan->spans, &needs_job));
    if (EK_UNLIKELY(needs_job))
        return ek_plan_run_job(plan, &run, &plan->where, NULL);
    ek_watch(&plan->context->host, problem, plan->entry->plan);
    return ek_run_plan(&plan->context->host, plan->entry->plan, &run.call, run.options);
}

__attribute__((hot)) ek_status ek_plan_run(const ek_plan *plan, const void *const *inputs,
                                           void *output, const ek_options *options) {
    if (EK_UNLIKELY(!plan || !inputs || options || !plan->fast_path.shortcut.run))
        return run_checking(plan, inputs, output, options);
    const ek_fast_path *const fast_path = &plan->fast_path;
    const void *const left = inputs[fast_path->shortcut.a], *const right =
                                                                inputs[fast_path->shortcut.b];
    const uintptr_t a = (uintptr_t)left, b = (uintptr_t)right, c = (uintptr_t)output;
    if (EK_UNLIKELY(!a || !b || !c || (a | b | c) & fast_path->misalignment ||
                    a + fast_path->reach[0] - c < fast_path->range[0] ||
                    b + fast_path->reach[1] - c < fast_path->range[1]))
        return run_checking(plan, inputs, output, NULL);
    return fast_path->shortcut.run(fast_path->shortcut.product, left, right, output,
                                   fast_path->scaling);
}
