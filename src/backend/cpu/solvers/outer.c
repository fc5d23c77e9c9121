/* The general solver of the outer form: the register tiles of a classic GEMM. */
#include "backend/cpu/run/sweep.h"

static void prepare(const ek_planner *planner, ek_schedule *schedule) {
    (void)planner;
    schedule->needs =
        (ek_needs){.prefetches = true, .has_non_temporal_stores = true, .finishes_rows = true};
}

static void multiply_product(ek_worker *worker, const ek_block *product) {
    ek_sweep(worker, product, worker->schedule->kernels->outer, true);
}

static void multiply(ek_worker *worker, ek_block *block) {
    ek_for_each_product(worker, block, multiply_product);
}

const ek_solver ek_outer_solver = {.name = "outer",
                                   .form = EK_FORM_OUTER,
                                   .stage = EK_BY_LAYOUT,
                                   .is_general = true,
                                   .prepare = prepare,
                                   .multiply = multiply};
