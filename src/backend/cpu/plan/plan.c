/* Making a plan: from a problem to its passes. */
#include "backend/cpu/plan/plan.h"

#include "backend/cpu/sizes.h"
#include "base/error.h"
#include "base/os/memory.h"
#include "problem/derived.h"
#include "tuning/file.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    ek_planner planner;
    ek_cpu_plan *plan;
    bool is_small;
    int32_t threads;
    int64_t workspace_bytes; /* half is for the threads, and half for what passes hand on */
    bool grows_with_threads; /* that first half is for every two of them, rather than for all */
} plan_builder;

/* The most that one more intermediate result may take. */
static int64_t room_left(const plan_builder *builder) {
    return (builder->workspace_bytes / 2 - builder->plan->intermediate_bytes) / 2;
}

static ek_place reserve(plan_builder *builder, int64_t bytes) {
    const ek_place place = {true, builder->plan->intermediate_bytes};
    builder->plan->intermediate_bytes += ek_round_up(bytes, EK_CACHE_LINE);
    return place;
}

static ek_pass *begin_pass(plan_builder *builder, const ek_problem *problem, ek_form form,
                           const ek_place places[EK_OPERANDS]) {
    ek_pass *const pass = &builder->plan->passes[builder->plan->pass_count++];
    memcpy(pass->places, places, sizeof pass->places);
    pass->work = ek_estimate_work(builder->planner.isa, problem);
    ek_arrange(&builder->planner, problem, form, &pass->schedule);
    ek_choose_blocks(&builder->planner, &pass->schedule, builder->workspace_bytes / 2, false);
    return pass;
}

static void end_pass(plan_builder *builder, ek_pass *pass) {
    const ek_planner *const planner = &builder->planner;
    const int32_t threads =
        builder->is_small ? 1 : ek_count_threads(planner, pass->work, builder->threads);
    const int64_t shares = builder->grows_with_threads ? ek_max(threads, 2) : 2;
    ek_choose_tasks(planner, &pass->schedule, threads, builder->workspace_bytes / 4 * shares);
}

/* A sum counts as longer where it runs across short rows of the largest operand, and the output has
 * far fewer. Threads that shared each row would prefetch each other's halves, and would fight over
 * the output's cache lines between blocks of k. */
static int64_t weigh_depth(const ek_problem *problem) {
    const int64_t m = problem->extent[EK_M], n = problem->extent[EK_N], k = problem->extent[EK_K];
    const int innermost = ek_innermost(problem, ek_largest_operand(problem));
    const bool crosses_short_rows = innermost >= 0 && ek_role_at(problem, innermost) != EK_K &&
                                    problem->extent[EK_BATCH] == 1 && !problem->is_prepacked &&
                                    ek_max(m, n) <= 2 * EK_PAGE / ek_size_of(problem->accumulator);
    return crosses_short_rows && k / 16 >= ek_min(m, n) ? ek_saturating_multiply(k, 16) : k;
}

/* Into how many parts to split the sum. It depends on the shape alone, never on the threads. */
static int64_t count_parts(const plan_builder *builder, const ek_problem *problem) {
    const ek_planner *const planner = &builder->planner;
    const int64_t k = weigh_depth(problem);
    const int64_t bytes = ek_saturating_multiply(ek_problem_elements(problem, EK_C),
                                                 ek_size_of(problem->accumulator));
    if (builder->is_small || !ek_planner_reaches(planner, CPU_SPLIT_MIN_DEPTH, k) ||
        ek_planner_reaches(planner, CPU_UNSPLIT_MIN_BYTES, bytes))
        return 1;
    const int64_t most =
        ek_min(ek_planner_size(planner, CPU_SPLIT_PARTS), room_left(builder) / bytes);
    const int64_t parts = ek_min(most, 2 * (k / ek_planner_size(planner, CPU_SPLIT_MIN_DEPTH)));
    return parts < 2 ? 1 : ek_power_below(parts); /* shares out evenly */
}

/* Adds the passes of a problem: one, or for a split sum a second that adds up the parts. */
static ek_status add_passes(plan_builder *builder, const ek_problem *problem,
                            const ek_place places[EK_OPERANDS]) {
    const ek_form form = ek_choose_form(&builder->planner, problem);
    const int64_t wanted_parts = count_parts(builder, problem);
    if (wanted_parts == 1) {
        end_pass(builder, begin_pass(builder, problem, form, places));
        return EK_OK;
    }
    ek_problem partial, total;
    const int64_t elements = ek_derive_partial(problem, &partial);
    const int64_t size = ek_size_of(problem->accumulator);
    const ek_place parts = reserve(builder, wanted_parts * elements * size);
    ek_pass *const pass =
        begin_pass(builder, &partial, form, (ek_place[]){places[EK_A], places[EK_B], parts});
    pass->schedule.parts = ek_min(wanted_parts, pass->schedule.depth_blocks);
    pass->schedule.part_stride = elements;
    end_pass(builder, pass);
    if (ek_has_structure(problem, EK_C))
        return EK_OK; /* the run merges the parts */

    EK_TRY(ek_derive_total(problem, &partial, pass->schedule.parts, &total));
    ek_trace *const trace = builder->planner.trace;
    builder->planner.trace = NULL;
    end_pass(builder, begin_pass(builder, &total, ek_choose_form(&builder->planner, &total),
                                 (ek_place[]){parts, parts, places[EK_C]}));
    builder->planner.trace = trace;
    return EK_OK;
}

/* If an early sum is worth it and fits, adds the passes for it, and has `problem` read their result
 * in place of the input. */
static ek_status sum_input_first(plan_builder *builder, ek_problem *problem, int input,
                                 ek_place *place) {
    ek_early_sum early;
    EK_TRY(ek_derive_early_sum(problem, input, &early));
    const int64_t size = ek_size_of(problem->accumulator);
    if (early.elements == 0 || early.elements > room_left(builder) / size ||
        !ek_planner_reaches(&builder->planner, CPU_PRESUM_MIN_REUSE, early.reuse))
        return EK_OK;

    const ek_place source = *place;
    *place = reserve(builder, early.elements * size);
    ek_trace *const trace = builder->planner.trace;
    builder->planner.trace = NULL;
    EK_TRY(add_passes(builder, &early.sum, (ek_place[]){source, source, *place}));
    builder->planner.trace = trace;
    *problem = early.rest;
    return EK_OK;
}

static ek_status build(plan_builder *builder) {
    ek_cpu_plan *const plan = builder->plan;
    const ek_planner *const planner = &builder->planner;
    builder->is_small = !ek_planner_reaches(planner, CPU_PLANNED_MIN_WORK,
                                            ek_estimate_work(planner->isa, &plan->problem));
    if (plan->problem.work != EK_CONTRACT) {
        plan->panels = ek_plan_panels(planner, &plan->problem, builder->threads, false);
        plan->base.strategy = plan->base.solver = "triangle";
        plan->base.threads = plan->panels.threads;
        plan->base.workspace_bytes = (size_t)(EK_CACHE_LINE + plan->panels.bytes);
        return EK_OK;
    }
    const int comparisons = plan->base.trace.count;
    if (builder->is_small && ek_plan_direct(planner, &plan->problem, &plan->direct)) {
        const ek_direct *const direct = &plan->direct;
        if (plan->problem.extent[EK_BATCH] == 1)
            plan->base.shortcut = (ek_shortcut){direct->run, &direct->product,
                                                direct->is_transposed, !direct->is_transposed};
        ek_describe_plan(plan, NULL);
        return EK_OK;
    }
    /* The form is about to be chosen again: keep only why the direct strategy was in doubt. */
    plan->base.trace.count = (int)ek_min(plan->base.trace.count, comparisons + 1);

    ek_problem problem = plan->problem;
    ek_place places[EK_OPERANDS] = {{false, EK_A}, {false, EK_B}, {false, EK_C}};
    const bool may_sum_first = problem.inputs == 2 && !builder->is_small &&
                               !ek_is_routine(&problem) && !problem.is_prepacked;
    for (int input = EK_A; input <= EK_B && may_sum_first; input++)
        EK_TRY(sum_input_first(builder, &problem, input, &places[input]));
    const ek_pass *const main_pass = &plan->passes[plan->pass_count];
    EK_TRY(add_passes(builder, &problem, places));

    int64_t scratch_bytes = 0;
    for (const ek_pass *pass = plan->passes; pass < plan->passes + plan->pass_count; pass++) {
        scratch_bytes = ek_max(scratch_bytes, pass->schedule.threads * pass->schedule.thread_bytes);
        plan->base.threads = (int32_t)ek_max(plan->base.threads, pass->schedule.threads);
    }
    if (!builder->is_small || scratch_bytes > EK_STACK_BYTES)
        plan->base.workspace_bytes =
            (size_t)(EK_CACHE_LINE + plan->intermediate_bytes + scratch_bytes);
    plan->base.spare_workspace_bytes = (size_t)ek_max(
        (int64_t)plan->base.workspace_bytes - EK_CACHE_LINE - builder->workspace_bytes, 0);
    ek_describe_plan(plan, main_pass);
    return EK_OK;
}

ek_status ek_cpu_plan_in(const ek_device *device, const ek_problem *problem,
                         ek_backend_plan *memory, size_t *bytes) {
    ek_cpu_plan *const plan = (ek_cpu_plan *)memory;
    *plan = (ek_cpu_plan){.base.threads = 1, .device = device};
    memcpy(&plan->problem, problem, ek_problem_size(problem));
    plan->base.is_small = ek_is_small(device, problem);
    ek_sizes room;
    const ek_sizes *const sizes =
        plan->base.is_small ? &device->sizes : ek_sizes_for(&device->sizes, problem, &room);
    plan_builder builder = {
        .planner = {sizes, ek_isa_of(device), &plan->base.trace},
        .plan = plan,
        .threads = device->threads,
        .workspace_bytes = ek_size_value(sizes, CPU_WORKSPACE_BYTES) - EK_CACHE_LINE,
        .grows_with_threads = sizes->sources[CPU_WORKSPACE_BYTES] == EK_FROM_DEFAULT};
    EK_TRY(build(&builder));
    *bytes = sizeof *plan + (size_t)plan->pass_count * sizeof(ek_pass);
    return EK_OK;
}

ek_status ek_cpu_make_plan(const ek_device *device, const ek_problem *problem,
                           ek_backend_plan **plan) {
    size_t bytes = EK_CPU_PLAN_BYTES;
    ek_backend_plan *const made = malloc(bytes);
    EK_REQUIRE_MEMORY(made, "a plan");
    const ek_status status = ek_cpu_plan_in(device, problem, made, &bytes);
    if (status == EK_OK)
        *plan = made;
    else
        free(made);
    return status;
}
