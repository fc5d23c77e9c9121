/* A dense matrix of more than 2^31 bytes, written, read and summed. It needs that much memory. */
#include "support/contraction.h"
#include "support/random.h"

enum { ROWS = 46349, COLUMNS = 46351 };

static uint8_t column[ROWS], row[COLUMNS];
static tensor matrix = {
    .dtype = EK_U8, .rank = 2, .shape = {ROWS, COLUMNS}, .strides = {COLUMNS, 1}};

/* Every element differs from its neighbours, but is known without a second copy. */
static uint8_t element(int64_t i, int64_t j) {
    return (uint8_t)(column[i] * row[j]);
}

static int make_outer_product(void **state) {
    (void)state;
    generator random = {1};
    for (int i = 0; i < ROWS; i++)
        column[i] = (uint8_t)random_bits(&random);
    for (int j = 0; j < COLUMNS; j++)
        row[j] = (uint8_t)random_bits(&random);
    tensor_map(&matrix);
    const ek_view inputs[] = {ek_dense(column, EK_U8, 1, &matrix.shape[0]),
                              ek_dense(row, EK_U8, 1, &matrix.shape[1])};
    const ek_view output = tensor_view(&matrix);
    return ek_einsum("i,j->ij", 2, inputs, &output, NULL);
}

static int free_matrix(void **state) {
    (void)state;
    tensor_unmap(&matrix);
    return 0;
}

static void an_output_may_have_more_than_2_to_the_31_elements(void **state) {
    (void)state;
    assert_true(tensor_elements(&matrix) > INT32_MAX);
    int64_t wrong = 0;
    for (int64_t i = 0; i < ROWS; i++)
        for (int64_t j = 0; j < COLUMNS; j++)
            wrong += (uint8_t)matrix.data[i * COLUMNS + j] != element(i, j);
    assert_int_equal(wrong, 0);
}

static void an_input_may_have_more_than_2_to_the_31_elements(void **state) {
    (void)state;
    static uint32_t products[ROWS];
    const ek_view left = tensor_view(&matrix), right = ek_dense(row, EK_U8, 1, &matrix.shape[1]);
    const ek_view output = ek_dense(products, EK_U32, 1, &matrix.shape[0]);
    assert_ok(ek_matmul(&left, &right, &output, NULL));
    for (int64_t i = 0; i < ROWS; i++) {
        uint32_t expected = 0;
        for (int64_t j = 0; j < COLUMNS; j++)
            expected += (uint32_t)element(i, j) * row[j];
        assert_int_equal(products[i], expected);
    }
}

static void one_folded_dimension_may_be_longer_than_2_to_the_31(void **state) {
    (void)state;
    uint64_t sum = 0, expected = 0;
    const ek_view input = tensor_view(&matrix), output = ek_dense(&sum, EK_U64, 0, NULL);
    assert_ok(ek_einsum("ij->", 1, &input, &output, NULL));
    for (int64_t i = 0; i < ROWS; i++)
        for (int64_t j = 0; j < COLUMNS; j++)
            expected += element(i, j);
    assert_int_equal(sum, expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_output_may_have_more_than_2_to_the_31_elements),
        cmocka_unit_test(an_input_may_have_more_than_2_to_the_31_elements),
        cmocka_unit_test(one_folded_dimension_may_be_longer_than_2_to_the_31),
    };
    return cmocka_run_group_tests(tests, make_outer_product, free_matrix);
}
