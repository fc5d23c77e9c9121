/* What the caller can ask of a plan: its costs, dimensions, comparisons and steps. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "runtime/plan.h"
#include "runtime/sequence.h"

static const ek_backend_plan *backend_plan(const ek_plan *plan) {
    static const ek_backend_plan nothing_to_do = {.strategy = "none", .solver = "", .threads = 1};
    return plan->entry ? plan->entry->plan : &nothing_to_do;
}

ek_status ek_plan_get_info(const ek_plan *plan, ek_plan_info *info) {
    EK_REQUIRE(plan);
    EK_REQUIRE(info);
    if (plan->sequence) {
        *info = plan->sequence->info;
        return EK_OK;
    }
    const ek_problem *const problem = &plan->problem;
    const ek_backend_plan *const chosen = backend_plan(plan);
    *info = (ek_plan_info){.strategy = chosen->strategy,
                           .details = chosen->details,
                           .solver = chosen->solver,
                           .accumulator = problem->accumulator,
                           .threads = chosen->threads,
                           .workspace_bytes = chosen->workspace_bytes,
                           .batch = problem->empty_output ? 0 : problem->extent[EK_BATCH],
                           .m = problem->empty_output ? 0 : problem->extent[EK_M],
                           .n = problem->empty_output ? 0 : problem->extent[EK_N],
                           .k = problem->inputs == 0 ? 0 : problem->extent[EK_K],
                           .flops = ek_problem_flops(problem),
                           .bytes = ek_problem_bytes(problem),
                           .backend = plan->entry ? plan->entry->backend->name
                                                  : plan->context->host.device.backend->name};
    return EK_OK;
}

ek_status ek_plan_list_dimensions(const ek_plan *plan, ek_folded_dimension *dimensions,
                                  int32_t capacity, int32_t *count) {
    static const char *const roles[] = {
        [EK_BATCH] = "batch", [EK_M] = "m", [EK_N] = "n", [EK_K] = "k"};
    EK_REQUIRE(plan);
    EK_TRY(ek_check_list(dimensions, capacity, count));
    *count = plan->problem.rank;
    for (int d = 0; d < *count && d < capacity; d++) {
        const ek_dimension *const dimension = &plan->problem.dimensions[d];
        dimensions[d] = (ek_folded_dimension){
            .role = roles[ek_role_at(&plan->problem, d)],
            .extent = dimension->extent,
            .input_strides = {dimension->stride[EK_A], dimension->stride[EK_B]},
            .output_stride = dimension->stride[EK_C]};
    }
    return EK_OK;
}

ek_status ek_plan_list_comparisons(const ek_plan *plan, ek_comparison *comparisons,
                                   int32_t capacity, int32_t *count) {
    EK_REQUIRE(plan);
    EK_TRY(ek_check_list(comparisons, capacity, count));
    const ek_trace *const trace = &backend_plan(plan)->trace;
    const ek_plan *const placed = plan->sequence ? &plan->sequence->steps[0].plan : plan;
    const int first = placed->placement_count;
    *count = first + trace->count;
    for (int i = 0; i < *count && i < capacity; i++)
        comparisons[i] = i < first ? placed->placement[i] : trace->comparisons[i - first];
    return EK_OK;
}

/* A plan of one or two inputs, as its own only step. */
static ek_plan_step describe_alone(const ek_plan *plan) {
    const ek_problem *const problem = &plan->problem;
    return (ek_plan_step){.count = plan->inputs,
                          .operands = {0, plan->inputs - 1},
                          .positions = {0, plan->inputs - 1},
                          .spec = "",
                          .strategy = backend_plan(plan)->strategy,
                          .flops = ek_problem_flops(problem),
                          .bytes = ek_problem_bytes(problem),
                          .result_bytes =
                              ek_problem_elements(problem, EK_C) * ek_size_of(problem->dtype[EK_C]),
                          .plan = plan};
}

static ek_plan_step describe_step(const ek_step *step) {
    ek_plan_step described = describe_alone(&step->plan);
    described.spec = step->spec;
    for (int side = 0; side < 2; side++) {
        described.operands[side] = step->operands[side];
        described.positions[side] = step->positions[side];
    }
    return described;
}

ek_status ek_plan_list_steps(const ek_plan *plan, ek_plan_step *steps, int32_t capacity,
                             int32_t *count) {
    EK_REQUIRE(plan);
    EK_TRY(ek_check_list(steps, capacity, count));
    *count = plan->sequence ? plan->sequence->count : 1;
    for (int i = 0; i < *count && i < capacity; i++)
        steps[i] = plan->sequence ? describe_step(&plan->sequence->steps[i]) : describe_alone(plan);
    return EK_OK;
}
