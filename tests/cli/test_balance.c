/* The magnitudes of the inputs that `einkern bench` makes up. The command prints none of its data,
 * so this program calls its code. */
#include "harness.h"

#include "balance.h"
#include "sizes.h"

#include <math.h>

enum { INPUTS = 3 };

/* With an `index` from 0, that input's first axis gets an extent of 1, and so broadcasts. */
static void expect_magnitudes(const char *spec, const char *sizes, int index,
                              const double expected[INPUTS]) {
    equation labelled = {0};
    operands all = {0};
    double magnitudes[INPUTS];
    assert_int_equal(operands_from_sizes(spec, sizes, EK_F64, &all), DONE);
    assert_int_equal(equation_from_spec(spec, &labelled), DONE);
    if (index >= 0)
        all.inputs[index].shape.extents[0] = 1;
    assert_int_equal(balance_inputs(&labelled, &all, magnitudes), DONE);
    for (int i = 0; i < INPUTS; i++)
        if (fabs(magnitudes[i] / expected[i] - 1) > 1e-12)
            fail_msg("%s: input %d has %g, not %g", spec, i, magnitudes[i], expected[i]);
    equation_free(&labelled);
    operands_free(&all);
}

static void the_inputs_share_the_cancelling_of_each_sum(void **state) {
    (void)state;
    const char *const chain = "i=5,j=49,k=9,l=7";
    expect_magnitudes("ij,jk,kl", chain, -1, (double[]){1. / 7, 1. / 21, 1. / 3});
    expect_magnitudes("ij,jk,kl->kl", chain, -1, (double[]){1. / 35, 1. / 7, 1});
    expect_magnitudes("ij,jk,kl", chain, 1, (double[]){1. / 49, 1. / 3, 1. / 3});
    expect_magnitudes("α,αα,0", "α=27,0=5", -1, (double[]){1. / 3, 1. / 9, 1});
    expect_magnitudes("j...k,...j,k->...", "...=5x7,j=9,k=25", -1,
                      (double[]){1. / 15, 1. / 3, 1. / 5});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_inputs_share_the_cancelling_of_each_sum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
