/* Running a plan's passes, and running a small problem without a plan. */
#include "backend/cpu/linalg/loops.h"
#include "backend/cpu/plan/plan.h"
#include "backend/cpu/run/structure.h"
#include "backend/cpu/sizes.h"
#include "base/error.h"
#include "base/os/memory.h"

/* An empty sum is a map of one input that is zero everywhere. */
static ek_call supply_zero(const ek_problem *problem, const ek_call *call) {
    static const ek_value zero;
    ek_call supplied = *call;
    if (problem->inputs == 0) {
        supplied.data[EK_A] = (void *)&zero;
        supplied.alpha = zero;
    }
    return supplied;
}

__attribute__((noinline)) static void
run_on_stack(const ek_device *device, const ek_schedule *schedule, const ek_call *call) {
    _Alignas(EK_CACHE_LINE) char scratch[EK_STACK_BYTES];
    ek_call equipped = supply_zero(&schedule->problem, call);
    equipped.workspace = scratch;
    equipped.progress = NULL;
    ek_run_schedule(schedule, &equipped, &(ek_run_setting){.device = device});
}

/* Searching for blocks takes longer than a lookup in the cache, so unless it `must` run, the
 * problem has to be a single one. */
__attribute__((noinline)) static bool
run_unplanned(const ek_device *device, const ek_problem *problem, const ek_call *call, bool must) {
    const ek_planner *const planner = &(ek_planner){&device->sizes, ek_isa_of(device), NULL};
    ek_schedule schedule;
    ek_arrange(planner, problem, ek_choose_form(planner, problem), &schedule);
    schedule.prefetch_runs = 0;
    if (must)
        ek_choose_blocks(planner, &schedule, EK_STACK_BYTES, false);
    else if (!ek_try_one_block(planner, &schedule, EK_STACK_BYTES))
        return false;
    ek_choose_tasks(planner, &schedule, 1, EK_STACK_BYTES);
    run_on_stack(device, &schedule, call);
    return true;
}

__attribute__((noinline)) static void
run_triangle_on_stack(const ek_device *device, const ek_problem *problem, const ek_call *call) {
    _Alignas(EK_CACHE_LINE) char scratch[EK_STACK_BYTES];
    const ek_panels panels =
        ek_plan_panels(&(ek_planner){&device->sizes, ek_isa_of(device), NULL}, problem, 1, true);
    ek_run_panels(device, problem, &panels, call, scratch);
}

__attribute__((noinline)) static bool run_routine(const ek_device *device,
                                                  const ek_problem *problem, const ek_call *call) {
    if (ek_try_loops(device, problem, call))
        return true;
    if (problem->inputs == 0)
        ek_merge_triangles(ek_isa_of(device), problem, call, NULL, 0);
    else if (!ek_is_small(device, problem))
        return false;
    else if (problem->work == EK_CONTRACT)
        return ek_try_whole_square(device, problem, call) ||
               run_unplanned(device, problem, call, false);
    else
        run_triangle_on_stack(device, problem, call);
    return true;
}

bool ek_cpu_run_small(const ek_device *device, const ek_problem *problem, const ek_call *call) {
    if (EK_UNLIKELY(ek_is_routine(problem)))
        return run_routine(device, problem, call);
    return ek_is_small(device, problem) &&
           (ek_try_direct(device, problem, call) || run_unplanned(device, problem, call, false));
}

void ek_cpu_run_without_memory(const ek_device *device, const ek_problem *problem,
                               const ek_call *call) {
    if (problem->work == EK_CONTRACT)
        run_unplanned(device, problem, call, true);
    else
        run_triangle_on_stack(device, problem, call);
}

static ek_status run_passes(const ek_cpu_plan *plan, const ek_call *call) {
    char *const workspace = ek_on_cache_line(call->workspace);
    const ek_call whole = supply_zero(&plan->problem, call);
    const ek_pass *const end = plan->passes + plan->pass_count;
    double all_work = 0;
    for (const ek_pass *pass = plan->passes; pass < end; pass++)
        all_work += (double)pass->work;

    const size_t bytes = plan->base.workspace_bytes - call->workspace_shortfall - EK_CACHE_LINE;
    ek_run_setting setting = {.device = plan->device,
                              .scratch_bytes = (int64_t)bytes - plan->intermediate_bytes};
    for (const ek_pass *pass = plan->passes; pass < end; pass++) {
        /* Only the last pass scales anything, and only the caller's output is added to. */
        ek_call step = pass + 1 == end ? whole : ek_plain_call(plan->problem.accumulator);
        if (pass->places[EK_C].in_workspace)
            step.beta_class = EK_BETA_ZERO;
        for (int operand = 0; operand < EK_OPERANDS; operand++) {
            const ek_place place = pass->places[operand];
            step.data[operand] =
                place.in_workspace ? workspace + place.index : whole.data[place.index];
        }
        step.workspace = workspace + plan->intermediate_bytes;
        step.progress = call->progress;
        step.progress_data = call->progress_data;
        setting.work = pass->work;
        setting.fraction_before += setting.fraction;
        setting.fraction = (double)pass->work / all_work;
        if (!ek_run_schedule(&pass->schedule, &step, &setting))
            return EK_CANCEL();
    }
    const ek_pass *const last = end - 1;
    if (last->places[EK_C].in_workspace)
        ek_merge_triangles(ek_isa_of(plan->device), &plan->problem, call,
                           workspace + last->places[EK_C].index, last->schedule.parts);
    return EK_OK;
}

ek_status ek_cpu_run(const ek_backend_plan *plan, const ek_call *call) {
    const ek_cpu_plan *const cpu_plan = (const ek_cpu_plan *)plan;
    if (EK_UNLIKELY(cpu_plan->problem.work != EK_CONTRACT))
        ek_run_panels(cpu_plan->device, &cpu_plan->problem, &cpu_plan->panels, call,
                      ek_on_cache_line(call->workspace));
    else if (plan->workspace_bytes > 0)
        return run_passes(cpu_plan, call);
    else if (cpu_plan->pass_count == 0)
        ek_run_direct(&cpu_plan->direct, &cpu_plan->problem, call);
    else
        run_on_stack(cpu_plan->device, &cpu_plan->passes[0].schedule, call);
    return EK_OK;
}
