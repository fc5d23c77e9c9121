/* What the functions of block-sparse tensors refuse, and how they name the cause. */
#include "block_literals.h"

#include <math.h>

/* Wraps a sound block and then this one. */
static ek_status wrap_beside(const int32_t *coordinate, ek_view view) {
    const ek_sparse_block blocks[] = {{AT(0, 0), TENSOR(VALUES(1), 1, 1)}, {coordinate, view}};
    ek_sparse *made = NULL;
    const ek_status status =
        ek_sparse_wrap(EK_F64, 2, SECTIONS(CUT(1, 2), CUT(1, 3)), 2, blocks, &made);
    assert_null(made);
    return status;
}

static void a_wrong_block_is_refused_by_its_coordinate(void **state) {
    (void)state;
    static double data[6];
    const ek_view sound = TENSOR(data, 2, 3);
    ek_view conjugated = sound, single = sound;
    conjugated.flags = EK_CONJUGATED;
    single.dtype = EK_F32;
    assert_fails(wrap_beside(AT(1, 2), sound), EK_ERROR_SHAPE, "(1, 2) is out of range on axis 1");
    assert_fails(wrap_beside(AT(-1, 1), sound), EK_ERROR_SHAPE, "out of range on axis 0");
    assert_fails(wrap_beside(AT(0, 0), TENSOR(data, 1, 1)), EK_ERROR_SHAPE,
                 "(0, 0) is given twice");
    assert_fails(wrap_beside(AT(1, 0), sound), EK_ERROR_SHAPE, "(1, 0): it has extent 3 on axis 1");
    assert_fails(wrap_beside(AT(1, 1), TENSOR(data, 6)), EK_ERROR_SHAPE, "(1, 1): it has rank 1");
    assert_fails(wrap_beside(AT(1, 1), single), EK_ERROR_DTYPE, "(1, 1): it has type f32");
    assert_fails(wrap_beside(AT(1, 1), conjugated), EK_ERROR_ARGUMENT, "conjugated alike");
    assert_fails(wrap_beside(AT(1, 1), SHAPED(2, 3)), EK_ERROR_ARGUMENT, "block (1, 1): ");
    assert_fails(wrap_beside(NULL, sound), EK_ERROR_ARGUMENT, "coordinate");
}

static void wrong_sections_and_counts_are_refused(void **state) {
    (void)state;
    const ek_sections *const halves = SECTIONS(CUT(1, 1));
    const ek_view dense = TENSOR(VALUES(1, 2), 2);
    ek_sparse *made = NULL;
    assert_fails(ek_sparse_wrap(EK_DTYPE_AUTO, 1, halves, 0, NULL, &made), EK_ERROR_DTYPE, "type");
    assert_fails(ek_sparse_wrap(EK_F64, 65, halves, 0, NULL, &made), EK_ERROR_SHAPE, "rank 65");
    assert_fails(ek_sparse_wrap(EK_F64, 1, NULL, 0, NULL, &made), EK_ERROR_ARGUMENT, "sections");
    assert_fails(ek_sparse_wrap(EK_F64, 1, SECTIONS({2, NULL}), 0, NULL, &made), EK_ERROR_ARGUMENT,
                 "the sections of axis 0 are NULL");
    assert_fails(ek_sparse_wrap(EK_F64, 1, SECTIONS(CUT(1, -2)), 0, NULL, &made), EK_ERROR_SHAPE,
                 "section 1 of axis 0 has the negative extent -2");
    assert_fails(ek_sparse_wrap(EK_F64, 1, SECTIONS(CUT(1, INT64_MAX)), 0, NULL, &made),
                 EK_ERROR_OVERFLOW, "add up to over");
    assert_fails(ek_sparse_wrap(EK_F64, 1, halves, 1, NULL, &made), EK_ERROR_ARGUMENT,
                 "the blocks are NULL");
    assert_fails(ek_sparse_wrap_dense(VIEW(SHAPED(2)), &made), EK_ERROR_ARGUMENT, "NULL");
    assert_fails(ek_sparse_from_dense(&dense, SECTIONS(CUT(1, 2)), -1, NULL, NULL, &made),
                 EK_ERROR_SHAPE, "axis 0 has extent 2, but its sections add up to 3");
    assert_fails(ek_sparse_from_dense(&dense, halves, -2, NULL, NULL, &made), EK_ERROR_ARGUMENT,
                 "their count, -2,");
    assert_fails(ek_sparse_from_dense(&dense, halves, LIST(1, 1), NULL, &made), EK_ERROR_SHAPE,
                 "given twice");
    assert_fails(ek_sparse_from_dense(&dense, halves, LIST(2), NULL, &made), EK_ERROR_SHAPE,
                 "out of range");
    assert_null(made);
}

static void a_null_argument_is_refused_by_every_function(void **state) {
    (void)state;
    ek_sparse *const x = off_diagonal(), *made = NULL;
    const ek_view dense = TENSOR(VALUES(1), 1);
    const ek_sections *const whole = SECTIONS(CUT(1));
    const ek_status statuses[] = {
        ek_sparse_wrap(EK_F64, 1, whole, 0, NULL, NULL),
        ek_sparse_wrap_dense(NULL, &made),
        ek_sparse_wrap_dense(&dense, NULL),
        ek_sparse_from_dense(NULL, whole, -1, NULL, NULL, &made),
        ek_sparse_from_dense(&dense, NULL, -1, NULL, NULL, &made),
        ek_sparse_from_dense(&dense, whole, 1, NULL, NULL, &made),
        ek_sparse_from_dense(&dense, whole, -1, NULL, NULL, NULL),
        ek_sparse_to_dense(NULL, &dense, NULL),
        ek_sparse_to_dense(x, NULL, NULL),
        ek_sparse_get_info(NULL, &(ek_sparse_info){0}),
        ek_sparse_get_info(x, NULL),
        ek_sparse_get_block(NULL, 0, &(ek_sparse_block){0}),
        ek_sparse_get_block(x, 0, NULL),
        ek_sparse_find_block(NULL, AT(0, 0), &(int32_t){0}),
        ek_sparse_find_block(x, NULL, &(int32_t){0}),
        ek_sparse_find_block(x, AT(0, 0), NULL),
        ek_sparse_transpose(NULL, NULL, &made),
        ek_sparse_transpose(x, NULL, NULL),
        ek_sparse_conjugate(NULL, &made),
        ek_sparse_conjugate(x, NULL),
        ek_sparse_scale(NULL, NULL, &made),
        ek_sparse_scale(x, NULL, NULL),
        ek_sparse_add(NULL, x, NULL, &made),
        ek_sparse_add(x, NULL, NULL, &made),
        ek_sparse_add(x, x, NULL, NULL),
        ek_sparse_norm(NULL, NULL, &(double){0}),
        ek_sparse_norm(x, NULL, NULL),
        ek_sparse_einsum(NULL, TENSORS(x), NULL, &made),
        ek_sparse_einsum("ij", 1, NULL, NULL, &made),
        ek_sparse_einsum("ij,jk", TENSORS(x, NULL), NULL, &made),
        ek_sparse_einsum("ij", TENSORS(x), NULL, NULL),
        ek_sparse_einsum_labels(NULL, TENSORS(x), NULL, &made),
        ek_sparse_einsum_explain("ij", TENSORS(x), NULL, NULL),
        ek_sparse_einsum_labels_explain(NULL, TENSORS(x), NULL, &(ek_plan *){NULL}),
        ek_sparse_einsum_gradients("ij", TENSORS(x), NULL, NULL),
        ek_sparse_einsum_labels_gradients(NULL, TENSORS(x), &(ek_sparse_gradients){.value = &made},
                                          NULL)};
    for (int i = 0; i < COUNT_OF(statuses); i++)
        if (statuses[i] != EK_ERROR_ARGUMENT)
            fail_msg("call %d gave %s", i, ek_status_name(statuses[i]));
    assert_null(made);
    ek_sparse_destroy(x);
}

static ek_sparse *no_blocks(int32_t rank, const ek_sections *sections) {
    ek_sparse *zeros = NULL;
    assert_ok(ek_sparse_wrap(EK_F64, rank, sections, 0, NULL, &zeros));
    return zeros;
}

static void tensors_that_do_not_fit_each_other_are_refused(void **state) {
    (void)state;
    ek_sparse *const x = off_diagonal(), *made = NULL;
    ek_sparse *const recut = no_blocks(2, SECTIONS(CUT(2, 1), CUT(1, 2)));
    ek_sparse *const longer = no_blocks(1, SECTIONS(CUT(1, 2, 0)));
    ek_sparse *const single = no_blocks(1, SECTIONS(CUT(1))), *dense = NULL;
    const double elements[] = {1, 2, 3};
    assert_ok(ek_sparse_wrap_dense(VIEW(TENSOR(elements, 3)), &dense));
    assert_fails(ek_sparse_einsum("ij,jk", TENSORS(x, recut), NULL, &made), EK_ERROR_SHAPE,
                 "section 0 has extent 1 on axis 1 of input 0, but 2 on axis 0 of input 1");
    assert_fails(ek_sparse_einsum("ii", TENSORS(recut), NULL, &made), EK_ERROR_SHAPE, "disagree");
    assert_fails(ek_sparse_einsum("ij,j", TENSORS(x, longer), NULL, &made), EK_ERROR_SHAPE,
                 "axis 1 of input 0 has 2, but axis 0 of input 1 has 3");
    assert_fails(ek_sparse_einsum("i,i", TENSORS(single, dense), NULL, &made), EK_ERROR_SHAPE,
                 "only a dense operand broadcasts");
    assert_fails(ek_sparse_einsum("ij->k", TENSORS(x), NULL, &made), EK_ERROR_SPEC, "'k'");
    assert_fails(ek_sparse_add(x, recut, NULL, &made), EK_ERROR_SHAPE, "the sections disagree");
    assert_fails(ek_sparse_add(x, longer, NULL, &made), EK_ERROR_SHAPE, "input 1 has rank 1");
    ek_sparse_gradients wanted = {recut, .gradients = (ek_sparse * *[]){&made}};
    assert_fails(ek_sparse_einsum_gradients("ij", TENSORS(x), &wanted, NULL), EK_ERROR_SHAPE,
                 "the cotangent");
    wanted.cotangent = longer;
    assert_fails(ek_sparse_einsum_gradients("ij", TENSORS(x), &wanted, NULL), EK_ERROR_SHAPE,
                 "the cotangent has rank 1");
    assert_null(made);
    ek_sparse_destroy(dense);
    ek_sparse_destroy(single);
    ek_sparse_destroy(longer);
    ek_sparse_destroy(recut);
    ek_sparse_destroy(x);
}

static void wrong_requests_of_a_sound_tensor_are_refused(void **state) {
    (void)state;
    ek_sparse *const x = off_diagonal(), *made = NULL;
    assert_fails(ek_sparse_get_block(x, 2, &(ek_sparse_block){0}), EK_ERROR_ARGUMENT,
                 "no block number 2 among 2");
    assert_fails(ek_sparse_find_block(x, AT(0, 2), &(int32_t){0}), EK_ERROR_SHAPE, "out of range");
    assert_fails(ek_sparse_transpose(x, AT(1, 1), &made), EK_ERROR_SPEC, "axis 1");
    const ek_options unsupported[] = {
        {.beta = ek_integer(1)}, {.queue = x}, {.exponent = &(int64_t){0}}};
    for (const ek_options *options = unsupported; options < unsupported + 3; options++) {
        assert_fails(ek_sparse_einsum("ij", TENSORS(x), options, &made), EK_ERROR_UNSUPPORTED,
                     "no beta, queue, exponent");
        assert_fails(ek_sparse_scale(x, options, &made), EK_ERROR_UNSUPPORTED, "no beta");
        assert_fails(ek_sparse_add(x, x, options, &made), EK_ERROR_UNSUPPORTED, "no beta");
        assert_fails(ek_sparse_norm(x, options, &(double){0}), EK_ERROR_UNSUPPORTED, "no beta");
    }
    assert_fails(ek_sparse_add(x, x, &(ek_options){.alpha = ek_complex(0, 1)}, &made),
                 EK_ERROR_DTYPE, "alpha");
    assert_fails(
        ek_sparse_einsum("ij,jk,kl", TENSORS(x, x, x), &(ek_options){.memory_limit = 8}, &made),
        EK_ERROR_MEMORY, "the memory limit is 8");
    assert_fails(ek_sparse_einsum_gradients("ij", TENSORS(x), &(ek_sparse_gradients){0}, NULL),
                 EK_ERROR_ARGUMENT, "neither the value nor any gradient");
    assert_fails(ek_sparse_einsum_gradients("ij", TENSORS(x),
                                            &(ek_sparse_gradients){.value = &made, .reserved = {1}},
                                            NULL),
                 EK_ERROR_ARGUMENT, "ek_sparse_gradients");
    assert_null(made);
    ek_sparse_destroy(x);
}

static void a_dense_output_of_the_wrong_shape_or_over_the_blocks_is_left_alone(void **state) {
    (void)state;
    double memory[] = {1, 2, 3, 4};
    const ek_sparse_block block = {AT(1), TENSOR(memory + 2, 1)};
    ek_sparse *x = NULL;
    assert_ok(ek_sparse_wrap(EK_F64, 1, SECTIONS(CUT(1, 1)), 1, &block, &x));
    assert_fails(ek_sparse_to_dense(x, VIEW(TENSOR(memory, 1)), NULL), EK_ERROR_SHAPE,
                 "the output");
    assert_fails(ek_sparse_to_dense(x, VIEW(TENSOR(memory + 1, 2)), NULL), EK_ERROR_ARGUMENT,
                 "share memory");
    assert_values(memory, 1, 2, 3, 4);
    assert_ok(ek_sparse_to_dense(x, VIEW(ek_strided(memory + 1, EK_F64, SHAPE(2), (int64_t[]){2})),
                                 NULL));
    assert_values(memory, 1, 0, 3, 3);
    ek_sparse_destroy(x);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrong_block_is_refused_by_its_coordinate),
        cmocka_unit_test(wrong_sections_and_counts_are_refused),
        cmocka_unit_test(a_null_argument_is_refused_by_every_function),
        cmocka_unit_test(tensors_that_do_not_fit_each_other_are_refused),
        cmocka_unit_test(wrong_requests_of_a_sound_tensor_are_refused),
        cmocka_unit_test(a_dense_output_of_the_wrong_shape_or_over_the_blocks_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
