/* The limits of docs/guarantees.md: up to each a call works, and one beyond it is refused. */
#include "literals.h"

#include <stdlib.h>
#include <string.h>

static void an_einsum_has_up_to_131072_inputs(void **state) {
    (void)state;
    static ek_view inputs[EK_MAX_INPUTS + 1];
    static char spec[EK_MAX_INPUTS + 1];
    double minus_one = -1, three = 3, product = 0;
    for (int i = 0; i <= EK_MAX_INPUTS; i++)
        inputs[i] = SCALAR(i == 0 ? &three : &minus_one);
    memset(spec, ',', EK_MAX_INPUTS);
    const ek_options options = {.ordering = EK_ORDER_WRITTEN};
    assert_fails(ek_einsum(spec, EK_MAX_INPUTS + 1, inputs, VIEW(SCALAR(&product)), &options),
                 EK_ERROR_UNSUPPORTED, "at most 131072 inputs, not 131073");
    assert_ok(ek_einsum(spec + 1, EK_MAX_INPUTS, inputs, VIEW(SCALAR(&product)), &options));
    assert_values(&product, -3);
}

static void a_spec_has_up_to_2_to_the_26_bytes(void **state) {
    (void)state;
    static char spec[EK_MAX_SPEC_LENGTH + 2];
    memset(spec, ' ', sizeof spec);
    stpcpy(spec + sizeof spec - sizeof "i->", "i->");
    double sum;
    assert_fails(ek_einsum(spec, INPUTS(TENSOR(VALUES(1, 2), 2)), VIEW(SCALAR(&sum)), NULL),
                 EK_ERROR_SPEC, "at most 67108864 bytes");
    assert_ok(ek_einsum(spec + 1, INPUTS(TENSOR(VALUES(1, 2), 2)), VIEW(SCALAR(&sum)), NULL));
    assert_values(&sum, 3);
}

static void an_expression_is_up_to_2_to_the_20_deep(void **state) {
    (void)state;
    ek_expr *chain, *longer;
    assert_ok(ek_expr_view(VIEW(SCALAR(VALUES(5))), NULL, NULL, &chain));
    for (int depth = 0; depth < EK_MAX_DEPTH; depth++, chain = longer) {
        assert_ok(ek_expr_unary(EK_OP_NEGATE, chain, &longer));
        ek_expr_destroy(chain);
    }
    assert_fails(ek_expr_unary(EK_OP_NEGATE, chain, &longer), EK_ERROR_UNSUPPORTED,
                 "at most 1048576 operations deep");
    ek_expr_destroy(chain);
}

static void
more_memory_than_the_machine_has_is_refused_however_much_the_system_promises(void **state) {
    (void)state;
    void *memory = NULL;
    assert_fails(ek_allocate((size_t)1 << 45, &memory), EK_ERROR_MEMORY, "35184372088832 bytes");
    assert_null(memory);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_einsum_has_up_to_131072_inputs),
        cmocka_unit_test(a_spec_has_up_to_2_to_the_26_bytes),
        cmocka_unit_test(an_expression_is_up_to_2_to_the_20_deep),
        cmocka_unit_test(
            more_memory_than_the_machine_has_is_refused_however_much_the_system_promises),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
