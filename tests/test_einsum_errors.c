/* What einsum refuses, and how it says so. */
#include "literals.h"

#include <stdio.h>
#include <string.h>

static ek_status shape_of(const char *spec, int count, const ek_view *inputs) {
    ek_shape shape;
    return ek_einsum_shape(spec, count, inputs, &shape);
}

static ek_status shape_of_labels(ek_labels input, const ek_labels *output, ek_view view) {
    ek_shape shape;
    return ek_einsum_labels_shape(&(ek_label_spec){&input, output}, 1, &view, &shape);
}

/* The last error ends with these two lines. */
static void assert_points_at(const char *line, const char *caret) {
    char expected[512];
    snprintf(expected, sizeof expected, "\n    %s\n    %s", line, caret);
    assert_non_null(strchr(ek_last_error(), '\n'));
    assert_string_equal(strchr(ek_last_error(), '\n'), expected);
}

static void a_bad_spec_gets_a_caret_under_the_fault(void **state) {
    (void)state;
    /* clang-format off */
    static const struct {
        const char *spec, *message, *caret;
    } cases[] = {
        {"i$,jk", "'$' is not a label",
         " ^"},
        {"ij,jk->%s", "'%' is not a label",
         "       ^"},
        {"ij,..k", "'.' is not part of an ellipsis",
         "   ^"},
        {"....,jk", "'.' is not part of an ellipsis",
         "   ^"},
        {"ij,jk->. ..", "'.' is not part of an ellipsis",
         "       ^"},
        {"...i...,jk", "only one ellipsis",
         "    ^"},
        {"ij,jk- >ik", "'-' is not part of an arrow",
         "     ^"},
        {"ij,jk>ik", "'>' is not part of an arrow",
         "     ^"},
        {"ij,jk->ik->i", "only one \"->\"",
         "         ^"},
        {"ij,jk->i,k", "only one output",
         "        ^"},
        {"ij->i,j", "is for 1 input, but 2 were given",
         "  ^"},
        {"", "is for 1 input, but 2 were given",
         "^"},
        {"ij,jk,kl,lm", "is for 4 inputs, but 2 were given",
         "     ^"},
        {"ij, jk -> i z", "label 'z' is in the output but in no input",
         "            ^"},
        {"ij,jk->iki", "label 'i' is in the output twice",
         "         ^"},
    };
    /* clang-format on */
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_fails(shape_of(cases[i].spec, INPUTS(SHAPED(2, 3), SHAPED(3, 4))), EK_ERROR_SPEC,
                     cases[i].message);
        assert_points_at(cases[i].spec, cases[i].caret);
    }
}

static void unprintable_bytes_are_escaped(void **state) {
    (void)state;
    assert_fails(shape_of("i\tj\xc3\xa9\n", INPUTS(SHAPED(2))), EK_ERROR_SPEC,
                 "'\\x09' is not a label");
    assert_points_at("i\\x09j\\xc3\\xa9\\x0a", " ^");
}

static void labels_beyond_ascii_are_well_formed_utf_8(void **state) {
    (void)state;
    assert_ok(shape_of("7\xc3\xa9\xe4\xb8\x80\xf0\x9f\x98\x80", INPUTS(SHAPED(2, 3, 4, 5))));
    static const char *const broken[] = {
        "\xc3", "\xa9", "\xc1\x81", "\xe0\x80\x80", "\xf4\x90\x80\x80", "\xff"};
    for (int i = 0; i < COUNT_OF(broken); i++)
        assert_fails(shape_of(broken[i], INPUTS(SHAPED(2))), EK_ERROR_SPEC, "is not a label");
    assert_fails(shape_of("\xc3\xa9\xc3\xa9", INPUTS(SHAPED(2, 3))), EK_ERROR_SHAPE,
                 "label '\xc3\xa9' has");
    assert_fails(shape_of("\xc2\x9b\xc2\x9b", INPUTS(SHAPED(2, 3))), EK_ERROR_SHAPE,
                 "label U+009B has");
}

static void a_long_spec_is_cut_around_the_fault(void **state) {
    (void)state;
    char spec[5000] = "";
    memset(spec, ' ', 3000);
    memset(spec + 3000, 0x7f, 1999);
    spec[3000] = '?';
    assert_fails(shape_of(spec, INPUTS(SHAPED(2))), EK_ERROR_SPEC, "'?' is not a label");
    const char *const line = strchr(ek_last_error(), '\n'), *const caret = strrchr(line, '\n');
    assert_int_equal(strchr(line, '?') - line, strchr(caret, '^') - caret);
    assert_memory_equal(line, "\n    [cut] ", 11);
    assert_memory_equal(caret - 10, "\\x7f [cut]", 10);
}

static void a_dropped_ellipsis_is_named(void **state) {
    (void)state;
    assert_fails(shape_of("i...->i", INPUTS(SHAPED(3, 3, 3))), EK_ERROR_SPEC,
                 "drops the ellipsis (\"...\"), which stands for 2 axes");
    assert_points_at("i...->i", "      ^");
    assert_fails(shape_of("...->", INPUTS(SHAPED(1))), EK_ERROR_SPEC, "stands for 1 axis");
    assert_points_at("...->", "     ^");
}

static void a_mismatch_names_the_label_the_axes_and_both_extents(void **state) {
    (void)state;
    assert_fails(shape_of("ij,jk", INPUTS(SHAPED(2, 3), SHAPED(4, 5))), EK_ERROR_SHAPE,
                 "label 'j' has extent 3 on axis 1 of input 0, but 4 on axis 0 of input 1");
    assert_points_at("ij,jk", "   ^");
    assert_fails(shape_of("i...,j...", INPUTS(SHAPED(2, 7, 3), SHAPED(2, 0))), EK_ERROR_SHAPE,
                 "the ellipsis has extent 3 on axis 2 of input 0, but 0 on axis 1 of input 1");
    assert_points_at("i...,j...", "      ^");
}

static void the_axes_of_a_diagonal_do_not_broadcast(void **state) {
    (void)state;
    assert_fails(shape_of("i,iji", INPUTS(SHAPED(3), SHAPED(1, 2, 3))), EK_ERROR_SHAPE,
                 "label 'i' has extent 1 on axis 0 of input 1, but 3 on axis 2 of input 1");
    assert_fails(shape_of_labels((ek_labels){LIST(70, 70)}, NULL, SHAPED(3, 1)), EK_ERROR_SHAPE,
                 "label 70 has extent 3 on axis 0 of input 0, but 1 on axis 1 of input 0");
}

static void a_term_must_fit_its_inputs_rank(void **state) {
    (void)state;
    assert_fails(shape_of("i,j->ij", INPUTS(SHAPED(2), SHAPED(3, 4))), EK_ERROR_SHAPE,
                 "input 1 has rank 2, with shape (3, 4), but the spec gives it 1 label\n");
    assert_points_at("i,j->ij", "   ^");
    assert_fails(shape_of("i...jk", INPUTS(SHAPED(2))), EK_ERROR_SHAPE,
                 "input 0 has rank 1, with shape (2,), but the spec gives it 3 labels");
    assert_points_at("i...jk", "    ^");
}

static void no_term_or_result_has_more_than_64_axes(void **state) {
    (void)state;
    int64_t ones[EK_MAX_RANK];
    for (int axis = 0; axis < EK_MAX_RANK; axis++)
        ones[axis] = 1;
    const ek_view full = ek_dense(VALUES(1), EK_F64, EK_MAX_RANK, ones);
    char spec[EK_MAX_RANK + 5] = "...";
    memset(spec + 3, 'i', EK_MAX_RANK);
    assert_ok(shape_of(spec, 1, &full));
    spec[3 + EK_MAX_RANK] = 'i';
    assert_fails(shape_of(spec, 1, &full), EK_ERROR_SPEC, "at most 64 labels");

    int32_t labels[EK_MAX_RANK + 1] = {0};
    assert_fails(shape_of_labels((ek_labels){EK_MAX_RANK + 1, labels}, NULL, full), EK_ERROR_SPEC,
                 "more than 64");
    labels[EK_MAX_RANK] = EK_ELLIPSIS;
    assert_ok(shape_of_labels((ek_labels){EK_MAX_RANK + 1, labels}, NULL, full));

    const ek_view inputs[] = {full, TENSOR(VALUES(1), 1)};
    assert_fails(shape_of("...,i", 2, inputs), EK_ERROR_SHAPE, "would have 65 axes");
    assert_fails(ek_einsum("...,i", 2, inputs, &full, NULL), EK_ERROR_SHAPE, "would have 65 axes");
}

static void a_wrong_output_shows_both_shapes(void **state) {
    (void)state;
    double a[6] = {0}, c[6] = {0};
    const ek_view input = TENSOR(a, 2, 3);
    assert_fails(ek_einsum("ij->ji", 1, &input, VIEW(TENSOR(c, 3, 1)), NULL), EK_ERROR_SHAPE,
                 "the output has shape (3, 1), but the result has shape (3, 2): "
                 "its axis 1 has extent 1, not 2");
    assert_fails(ek_einsum("ij->", 1, &input, VIEW(TENSOR(c, 1)), NULL), EK_ERROR_SHAPE,
                 "the output has shape (1,), but the result has shape (): its rank is 1, not 0");
}

static void bad_integer_labels_say_whose_they_are(void **state) {
    (void)state;
    const ek_view vector = SHAPED(2);
    const ek_labels seven = {LIST(7)};
    assert_fails(shape_of_labels((ek_labels){LIST(0, -2)}, NULL, vector), EK_ERROR_SPEC,
                 "the labels of input 0: entry 1 is -2");
    assert_fails(shape_of_labels(seven, &(ek_labels){LIST(EK_ELLIPSIS, 7, EK_ELLIPSIS)}, vector),
                 EK_ERROR_SPEC, "the labels of the output: entry 2 is a second ellipsis");
    assert_fails(shape_of_labels(seven, &(ek_labels){LIST(263)}, vector), EK_ERROR_SPEC,
                 "label 263 is in the output but in no input");
    assert_null(strchr(ek_last_error(), '^'));
    assert_fails(shape_of_labels((ek_labels){-1, NULL}, NULL, vector), EK_ERROR_ARGUMENT,
                 "the count is -1");
    assert_fails(shape_of_labels((ek_labels){1, NULL}, NULL, vector), EK_ERROR_ARGUMENT, "NULL");
}

static void there_must_be_an_input(void **state) {
    (void)state;
    assert_fails(shape_of("", 0, VIEW(SHAPED(2))), EK_ERROR_ARGUMENT, "`count` is 0");
}

static void a_bad_view_is_named(void **state) {
    (void)state;
    assert_fails(shape_of("i,i", INPUTS(SHAPED(2), SHAPED(-2))), EK_ERROR_SHAPE, "input 1");
    assert_fails(shape_of("i", INPUTS(ek_dense(NULL, EK_DTYPE_AUTO, SHAPE(2)))), EK_ERROR_DTYPE,
                 "input 0");
}

static void null_arguments_are_refused(void **state) {
    (void)state;
    const ek_view view = TENSOR(VALUES(1, 2), 2);
    ek_shape shape;
    assert_fails(ek_einsum(NULL, 1, &view, &view, NULL), EK_ERROR_ARGUMENT, "`spec`");
    assert_fails(ek_einsum("i", 1, NULL, &view, NULL), EK_ERROR_ARGUMENT, "`inputs`");
    assert_fails(ek_einsum("i", 1, &view, NULL, NULL), EK_ERROR_ARGUMENT, "output");
    assert_fails(ek_einsum_plan("i", 1, &view, &view, NULL, NULL), EK_ERROR_ARGUMENT, "`plan`");
    assert_fails(ek_einsum_shape("i", 1, &view, NULL), EK_ERROR_ARGUMENT, "`result`");
    assert_fails(ek_einsum_labels(NULL, 1, &view, &view, NULL), EK_ERROR_ARGUMENT, "`spec`");
    assert_fails(ek_einsum_labels_shape(&(ek_label_spec){0}, 1, &view, &shape), EK_ERROR_ARGUMENT,
                 "`inputs`");
}

static void a_refused_call_writes_nothing(void **state) {
    (void)state;
    double c[] = {5, 6};
    const ek_view input = TENSOR(VALUES(1, 2, 3), 3), output = TENSOR(c, 2);
    assert_fails(ek_einsum("i", 1, &input, &output, NULL), EK_ERROR_SHAPE, "the output");
    assert_values(c, 5, 6);

    ek_plan *plan = (ek_plan *)c;
    assert_fails(ek_einsum_plan("i", 1, &input, &output, NULL, &plan), EK_ERROR_SHAPE,
                 "the output");
    assert_ptr_equal(plan, c);

    ek_shape shape = {EK_I8, 2, {8, 9}};
    assert_fails(ek_einsum_shape("i->ij", 1, &input, &shape), EK_ERROR_SPEC, "'j'");
    assert_int_equal(shape.dtype, EK_I8);
    assert_shape(shape, 8, 9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_spec_gets_a_caret_under_the_fault),
        cmocka_unit_test(unprintable_bytes_are_escaped),
        cmocka_unit_test(labels_beyond_ascii_are_well_formed_utf_8),
        cmocka_unit_test(a_long_spec_is_cut_around_the_fault),
        cmocka_unit_test(a_dropped_ellipsis_is_named),
        cmocka_unit_test(a_mismatch_names_the_label_the_axes_and_both_extents),
        cmocka_unit_test(the_axes_of_a_diagonal_do_not_broadcast),
        cmocka_unit_test(a_term_must_fit_its_inputs_rank),
        cmocka_unit_test(no_term_or_result_has_more_than_64_axes),
        cmocka_unit_test(a_wrong_output_shows_both_shapes),
        cmocka_unit_test(bad_integer_labels_say_whose_they_are),
        cmocka_unit_test(there_must_be_an_input),
        cmocka_unit_test(a_bad_view_is_named),
        cmocka_unit_test(null_arguments_are_refused),
        cmocka_unit_test(a_refused_call_writes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
