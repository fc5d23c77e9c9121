/* A few rows of f32 against weights of f16, bf16 or i8. Each weight is used so seldom that packing
 * it would cost more than the product, so the kernels widen it in registers as they load it. There
 * is one for each of two forms. */
#include "backend/cpu/plan/access.h"
#include "backend/cpu/run/sweep.h"
#include "base/error.h"

/* The outer form's vectors run along the weights' own side, and the dot form's along their sum. */
static int weights_of(const ek_schedule *schedule) {
    return schedule->form == EK_FORM_OUTER ? EK_B : EK_A;
}

/* Packed weights of f32 come here too, as they only pass through. */
static bool suits(const ek_planner *planner, const ek_schedule *schedule) {
    const ek_problem *const problem = &schedule->problem;
    const int weights = weights_of(schedule);
    const ek_dtype dtype = problem->dtype[weights];
    return problem->accumulator == EK_F32 && problem->inputs == 2 &&
           (dtype == EK_F16 || dtype == EK_BF16 || dtype == EK_I8 ||
            (dtype == EK_F32 && problem->is_prepacked)) &&
           problem->extent[weights == EK_B ? EK_N : EK_M] > 1 &&
           problem->extent[weights == EK_B ? EK_M : EK_N] <=
               ek_planner_size(planner, CPU_THIN_ROWS) &&
           ek_has_usable_strides(planner, schedule, weights);
}

static void prepare_dot(const ek_planner *planner, ek_schedule *schedule) {
    (void)planner;
    schedule->needs.in_place[EK_A] = true;
}

/* A strip of packed weights is one long run of memory, which no cache need hold. */
static void prepare_outer(const ek_planner *planner, ek_schedule *schedule) {
    const int64_t size = ek_size_of(EK_F32);
    const bool is_prepacked = schedule->problem.is_prepacked;
    schedule->streams = is_prepacked ? 0 : ek_streams_under_one_tile(planner, schedule, EK_B);
    schedule->needs = (ek_needs){
        .in_place[EK_B] = true,
        .depth = is_prepacked ? ek_planner_size(planner, CPU_DOT_DEPTH_BYTES) / size : 0,
        .elements[EK_B] = is_prepacked ? ek_planner_size(planner, CPU_A_BYTES) / size : 0,
        .sets_streams = true,
        .finishes_rows = true};
}

static void multiply_product(ek_worker *worker, const ek_block *product) {
    const ek_widening_kernels *const kernels = worker->schedule->isa->widening;
    if (worker->schedule->form == EK_FORM_OUTER)
        ek_sweep(worker, product, kernels->outer, false);
    else
        kernels->dot(product);
}

static void multiply(ek_worker *worker, ek_block *block) {
    block->weights = worker->schedule->problem.dtype[weights_of(worker->schedule)];
    ek_for_each_product(worker, block, multiply_product);
}

static void describe(const ek_schedule *schedule, char *text, size_t capacity) {
    (void)schedule;
    ek_append(text, capacity, ", widens on load");
}

const ek_solver ek_widening_outer_solver = {.name = "widening_outer",
                                            .form = EK_FORM_OUTER,
                                            .stage = EK_BY_LAYOUT,
                                            .suits = suits,
                                            .prepare = prepare_outer,
                                            .multiply = multiply,
                                            .describe = describe};

const ek_solver ek_widening_dot_solver = {.name = "widening_dot",
                                          .form = EK_FORM_DOT,
                                          .stage = EK_BY_LAYOUT,
                                          .suits = suits,
                                          .prepare = prepare_dot,
                                          .multiply = multiply,
                                          .describe = describe};
