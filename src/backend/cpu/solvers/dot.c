/* The general solver of the dot form: each element of C is a dot product, with vectors along k. */
#include "backend/cpu/run/sweep.h"

static void multiply_product(ek_worker *worker, const ek_block *product) {
    worker->schedule->kernels->dot(product);
}

static void multiply(ek_worker *worker, ek_block *block) {
    if (ek_is_list(worker->schedule))
        worker->schedule->kernels->dot_list(block);
    else
        ek_for_each_product(worker, block, multiply_product);
}

const ek_solver ek_dot_solver = {.name = "dot",
                                 .form = EK_FORM_DOT,
                                 .stage = EK_BY_LAYOUT,
                                 .is_general = true,
                                 .multiply = multiply};
