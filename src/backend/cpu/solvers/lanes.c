/* The general solver of the lanes form: each lane of a vector has a product of its own. */
#include "backend/cpu/run/sweep.h"

static void multiply_product(ek_worker *worker, const ek_block *product) {
    worker->schedule->kernels->lanes(product);
}

static void multiply(ek_worker *worker, ek_block *block) {
    if (ek_is_list(worker->schedule))
        worker->schedule->kernels->lanes_list(block);
    else
        ek_for_each_product(worker, block, multiply_product);
}

const ek_solver ek_lanes_solver = {.name = "lanes",
                                   .form = EK_FORM_LANES,
                                   .stage = EK_BY_LAYOUT,
                                   .is_general = true,
                                   .multiply = multiply};
