/* An output that overlaps an input gets the result that a separate output would. */
#include "support/random.h"
#include "support/trial.h"

#include <stdlib.h>
#include <string.h>

static const int64_t square[] = {2, 2};

static void a_matrix_may_be_squared_into_itself(void **state) {
    (void)state;
    double a[] = {1, 2, 3, 4};
    const ek_view view = ek_dense(a, EK_F64, 2, square);
    assert_ok(ek_einsum("ij,jk->ik", 2, (ek_view[]){view, view}, &view, NULL));
    assert_memory_equal(a, ((double[]){7, 10, 15, 22}), sizeof a);
}

static void beta_scales_what_the_overlapping_output_held_before(void **state) {
    (void)state;
    double a[] = {1, 2, 3, 4};
    const ek_view view = ek_dense(a, EK_F64, 2, square);
    assert_ok(ek_matmul(&view, &view, &view, &(ek_options){.beta = ek_real(100)}));
    assert_memory_equal(a, ((double[]){107, 210, 315, 422}), sizeof a);
}

static void a_matrix_may_be_added_to_its_own_transpose(void **state) {
    (void)state;
    int16_t a[] = {1, 2, 3, 4};
    const ek_view view = ek_dense(a, EK_I16, 2, square);
    assert_ok(ek_einsum("ij->ji", 1, &view, &view, &(ek_options){.beta = ek_integer(1)}));
    assert_memory_equal(a, ((int16_t[]){2, 5, 5, 8}), sizeof a);
}

static void a_vector_may_be_reversed_shifted_or_widened_in_place(void **state) {
    (void)state;
    int32_t a[] = {1, 2, 3, 4, 5};
    const int64_t four[] = {4}, backwards[] = {-1};
    const ek_view head = ek_dense(a, EK_I32, 1, four), tail = ek_dense(a + 1, EK_I32, 1, four);
    const ek_view reversed = ek_strided(a + 3, EK_I32, 1, four, backwards);
    assert_ok(ek_einsum("i->i", 1, &reversed, &head, NULL));
    assert_memory_equal(a, ((int32_t[]){4, 3, 2, 1, 5}), sizeof a);
    assert_ok(ek_einsum("i->i", 1, &head, &tail, NULL));
    assert_memory_equal(a, ((int32_t[]){4, 4, 3, 2, 1}), sizeof a);

    memcpy(a, (int8_t[]){-1, 2, -3, 4}, 4);
    const ek_view bytes = ek_dense(a, EK_I8, 1, four);
    assert_ok(ek_einsum("i->i", 1, &bytes, &head, NULL));
    assert_memory_equal(a, ((int32_t[]){-1, 2, -3, 4, 1}), sizeof a);
}

static void a_plan_sees_overlap_that_was_not_there_when_it_was_made(void **state) {
    (void)state;
    double a[] = {1, 2, 3, 4}, separate[4];
    const ek_view input = ek_dense(a, EK_F64, 2, square);
    const ek_view output = ek_dense(separate, EK_F64, 2, square);
    ek_plan *plan = NULL;
    assert_ok(ek_matmul_plan(&input, &input, &output, NULL, &plan));
    assert_ok(ek_plan_run(plan, (const void *[]){a, a}, a, NULL));
    assert_memory_equal(a, ((double[]){7, 10, 15, 22}), sizeof a);
    ek_plan_destroy(plan);
}

static void copy_elements(const tensor *from, const tensor *to) {
    for (int64_t i = 0, count = tensor_elements(from); i < count; i++)
        memcpy(tensor_at(to, i), tensor_at(from, i), ek_dtype_size(from->dtype));
}

static ptrdiff_t offset_of_random_element(generator *random, const tensor *t) {
    return tensor_at(t, random_between(random, 0, tensor_elements(t) - 1)) - t->data;
}

/* Runs a twin of the trial in which a random element of an input is also one of the output's. The
 * trial's own operands, which stay separate, take the twin's values for the naive loop to check. */
static bool is_right_when_overlapped(contraction *trial) {
    generator random = {trial->seed};
    const int shared = (int)random_between(&random, 0, trial->inputs - 1);
    const tensor *const input = &trial->operands[shared], *const output = &trial->operands[OUTPUT];
    if (input->dtype != output->dtype || tensor_elements(input) * tensor_elements(output) == 0)
        return true;
    contraction_fill(trial);

    contraction twin = *trial;
    tensor *const twin_input = &twin.operands[shared], *const twin_output = &twin.operands[OUTPUT];
    const size_t reach = input->bytes + output->bytes;
    char *const buffer = calloc(2, reach);
    twin_input->data = buffer + reach - offset_of_random_element(&random, input);
    twin_output->data = buffer + reach - offset_of_random_element(&random, output);
    copy_elements(output, twin_output);
    copy_elements(input, twin_input);
    copy_elements(twin_output, output);
    memcpy(trial->old_output, output->pages, output->bytes);

    ek_plan *const plan = contraction_plan(trial);
    const ek_status status =
        one_in(&random, 2) ? contraction_run_plan(&twin, plan, NULL) : contraction_run(&twin);
    copy_elements(twin_output, output);
    ek_plan_destroy(plan);
    free(buffer);
    return status == EK_OK && contraction_is_right(trial);
}

static void random_contractions_are_right_with_the_output_over_an_input(void **state) {
    (void)state;
    ek_context *const context = make_context(0);
    run_trials(context, 0, 4000, is_right_when_overlapped);
    ek_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_matrix_may_be_squared_into_itself),
        cmocka_unit_test(beta_scales_what_the_overlapping_output_held_before),
        cmocka_unit_test(a_matrix_may_be_added_to_its_own_transpose),
        cmocka_unit_test(a_vector_may_be_reversed_shifted_or_widened_in_place),
        cmocka_unit_test(a_plan_sees_overlap_that_was_not_there_when_it_was_made),
        cmocka_unit_test(random_contractions_are_right_with_the_output_over_an_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
