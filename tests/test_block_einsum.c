/* Einsums of block-sparse tensors, and their gradients. */
#include "block_literals.h"
#include "support/blocks.h"
#include "support/callers.h"
#include "support/trial.h"

#include <math.h>
#include <string.h>

static void missing_blocks_are_never_multiplied_even_by_inf(void **state) {
    (void)state;
    ek_sparse *const matrix = off_diagonal(), *vector = NULL, *product = NULL;
    const double elements[] = {INFINITY, 10, 100};
    assert_ok(ek_sparse_wrap_dense(VIEW(TENSOR(elements, 3)), &vector));
    assert_ok(ek_sparse_einsum("ij,j", TENSORS(matrix, vector), NULL, &product));
    assert_dense(product, 210, INFINITY, INFINITY);
    ek_sparse_destroy(product);
    ek_sparse_destroy(vector);
    ek_sparse_destroy(matrix);
}

static void a_dense_operand_broadcasts_and_its_gradient_is_summed(void **state) {
    (void)state;
    ek_sparse *const matrix = off_diagonal(), *row = NULL, *value = NULL, *gradient = NULL;
    const double elements[] = {10, 100, 1000};
    assert_ok(ek_sparse_wrap_dense(VIEW(TENSOR(elements, 1, 3)), &row));
    const ek_sparse_gradients wanted = {.value = &value, (ek_sparse * *[]){NULL, &gradient}};
    assert_ok(ek_sparse_einsum_gradients("...j,...j->...j", TENSORS(matrix, row), &wanted, NULL));
    assert_int_equal(sparse_info(value).block_count, 2);
    assert_dense(value, 0, 100, 2000, 30, 0, 0, 40, 0, 0);
    assert_dense(gradient, 7, 1, 2);
    ek_sparse_destroy(gradient);
    ek_sparse_destroy(value);
    ek_sparse_destroy(row);
    ek_sparse_destroy(matrix);
}

enum { LABELS = 5, MOST_INPUTS = 4 };

/* A drawn einsum. The last of its terms is the result's. */
typedef struct {
    generator random;
    int32_t count;
    char terms[MOST_INPUTS + 1][MOST_AXES + 1], spec[(MOST_INPUTS + 1) * (MOST_AXES + 2)];
    int32_t numbers[MOST_INPUTS + 1][MOST_AXES];
    ek_labels labels[MOST_INPUTS + 1]; /* the same terms in numbers */
    axis_cut cuts[LABELS];
    block_form forms[MOST_INPUTS];
    block_tensor *tensors[MOST_INPUTS];
    const ek_sparse *inputs[MOST_INPUTS];
    ek_view twins[MOST_INPUTS];
    ek_options options;
} block_einsum;

static void draw_terms(block_einsum *e) {
    generator *const random = &e->random;
    bool is_used[LABELS] = {false}, is_cut[LABELS] = {false};
    e->count = (int32_t)random_between(random, 1, MOST_INPUTS);
    for (int input = 0; input < e->count; input++) {
        int order[LABELS];
        random_order(random, LABELS, order);
        e->forms[input] = (block_form)random_between(random, 0, FORMS - 1);
        for (int64_t axis = one_in(random, 20) ? -1 : random_between(random, 0, MOST_AXES - 1);
             axis >= 0; axis--) {
            const int label = order[one_in(random, 12) ? 0 : axis]; /* now and then a diagonal */
            e->terms[input][axis] = (char)('a' + label);
            is_used[label] = true;
            is_cut[label] |= e->forms[input] != DENSE;
        }
    }
    int order[LABELS];
    random_order(random, LABELS, order);
    for (int i = 0, rank = 0; i < LABELS; i++) {
        const int label = order[i];
        e->cuts[label] = is_cut[label] ? draw_cut(random) : (axis_cut){1, {1 + label}};
        if (is_used[label] && rank < MOST_AXES && one_in(random, 2))
            e->terms[e->count][rank++] = (char)('a' + label);
    }
}

/* Seeds take turns at the types from `first` on. Now and then an input has another. */
static void draw_einsum(uint64_t seed, ek_dtype first, ek_context *context, block_einsum *e) {
    *e = (block_einsum){{seed}, .options.context = context};
    draw_settings(&e->random, context, seed % 3 != 0);
    draw_terms(e);
    e->options.ordering = (ek_ordering)random_between(&e->random, EK_ORDER_AUTO, EK_ORDER_WRITTEN);
    char *next = e->spec;
    for (int i = 0; i <= e->count; i++) {
        next = stpcpy(stpcpy(next, i == e->count ? "->" : i ? "," : ""), e->terms[i]);
        e->labels[i] = (ek_labels){(int32_t)strlen(e->terms[i]), e->numbers[i]};
        for (int axis = 0; axis < e->labels[i].count; axis++)
            e->numbers[i][axis] = 1000 * (e->terms[i][axis] - 'a');
    }
    for (int i = 0; i < e->count; i++) {
        const uint64_t turn = one_in(&e->random, 8) ? random_bits(&e->random) : seed;
        const ek_dtype dtype = (ek_dtype)(first + turn % (EK_C128 - first + 1));
        e->tensors[i] = block_tensor_draw(&e->random, e->terms[i], e->cuts, dtype, e->forms[i]);
        e->inputs[i] = e->tensors[i]->sparse;
        e->twins[i] = tensor_view(&e->tensors[i]->twin);
    }
}

static bool end_einsum(block_einsum *e, bool is_right) {
    if (!is_right)
        print_error("in %s, the last error was: %s\n", e->spec, ek_last_error());
    for (int i = 0; i < e->count; i++)
        block_tensor_destroy(e->tensors[i]);
    return is_right;
}

static tensor blank_result(block_einsum *e) {
    ek_shape shape;
    assert_ok(ek_einsum_shape(e->spec, e->count, e->twins, &shape));
    tensor model = {.rank = shape.rank};
    memcpy(model.shape, shape.extents, (size_t)shape.rank * sizeof *model.shape);
    return blank_like(&e->random, &model, shape.dtype);
}

static int slot_in(const char *term, const int32_t *sections) {
    int32_t coordinate[MOST_AXES], rank = 0;
    for (; term[rank]; rank++)
        coordinate[rank] = sections[term[rank] - 'a'];
    return block_slot(rank, coordinate);
}

/* Tries every section with elements for each label from `label` on. */
static void find_result_blocks(const block_einsum *e, int label, int32_t *sections, bool *found) {
    if (label == LABELS) {
        bool all_meet = true;
        for (int i = 0; i < e->count; i++)
            all_meet &= e->tensors[i]->has_block[slot_in(e->terms[i], sections)];
        found[slot_in(e->terms[e->count], sections)] |= all_meet;
        return;
    }
    for (sections[label] = 0; sections[label] < e->cuts[label].count; sections[label]++)
        if (e->cuts[label].extents[sections[label]] > 0)
            find_result_blocks(e, label + 1, sections, found);
}

static bool is_its_value(const block_einsum *e, const ek_sparse *result, const tensor *dense) {
    bool blocks[MOST_BLOCKS] = {false};
    find_result_blocks(e, 0, (int32_t[LABELS]){0}, blocks);
    return has_elements_of(result, dense, true) && has_blocks(result, blocks);
}

/* The call with labels comes second, so it may find the plan of the first. */
static bool einsum_is_right(uint64_t seed, void *context) {
    block_einsum e;
    draw_einsum(seed, EK_BOOL, context, &e);
    e.options.alpha = ek_integer(1 + (int64_t)(seed % 2));
    tensor dense = blank_result(&e);
    assert_ok(ek_einsum(e.spec, e.count, e.twins, VIEW(tensor_view(&dense)), &e.options));
    ek_sparse *results[2] = {NULL};
    const bool right =
        ek_sparse_einsum(e.spec, e.count, e.inputs, &e.options, results) == EK_OK &&
        ek_sparse_einsum_labels(&(ek_label_spec){e.labels, &e.labels[e.count]}, e.count, e.inputs,
                                &e.options, results + 1) == EK_OK &&
        is_its_value(&e, results[0], &dense) && is_its_value(&e, results[1], &dense);
    ek_sparse_destroy(results[0]);
    ek_sparse_destroy(results[1]);
    tensor_unmap(&dense);
    return end_einsum(&e, right);
}

static void drawn_einsums_have_the_dense_values_in_just_the_blocks_that_meet(void **state) {
    (void)state;
    ek_context *const context = make_context(0);
    run_seeds(800, einsum_is_right, context);
    ek_context_destroy(context);
}

/* Each round allows a byte less than the one before took, until that is refused. */
static bool is_right_or_refused_under_limits(uint64_t seed, void *sliced_runs) {
    block_einsum e;
    ek_context *const context = make_context(1);
    draw_einsum(seed, EK_BOOL, context, &e);
    tensor dense = blank_result(&e);
    assert_ok(ek_einsum(e.spec, e.count, e.twins, VIEW(tensor_view(&dense)), &e.options));
    bool right = true;
    for (int round = 0; round < 3 && right; round++) {
        ek_plan *plan = NULL;
        ek_plan_info info;
        ek_sparse *result = NULL;
        const ek_status status = ek_sparse_einsum(e.spec, e.count, e.inputs, &e.options, &result);
        if (status != EK_OK) {
            right = round > 0 && status == EK_ERROR_MEMORY && !result;
            break;
        }
        assert_ok(ek_sparse_einsum_explain(e.spec, e.count, e.inputs, &e.options, &plan));
        assert_ok(ek_plan_get_info(plan, &info));
        right = is_its_value(&e, result, &dense) &&
                (round == 0 || info.intermediate_bytes <= e.options.memory_limit);
        *(int *)sliced_runs += strcmp(info.strategy, "blocks") == 0 && info.slices > 1;
        ek_plan_destroy(plan);
        ek_sparse_destroy(result);
        if ((e.options.memory_limit = info.intermediate_bytes - 1) <= 0)
            break;
    }
    tensor_unmap(&dense);
    ek_context_destroy(context);
    return end_einsum(&e, right);
}

static void drawn_einsums_are_sliced_to_fit_a_memory_limit_or_refused(void **state) {
    (void)state;
    int sliced_runs = 0;
    if (run_seeds(400, is_right_or_refused_under_limits, &sliced_runs))
        assert_true(sliced_runs >= scaled(400) / 100);
}

/* In these arrays the value follows the gradients. */
static bool gradients_are_right(uint64_t seed, void *context) {
    block_einsum e;
    draw_einsum(seed, EK_F16, context, &e);
    generator *const random = &e.random;
    tensor dense[MOST_INPUTS + 1] = {{0}};
    dense[e.count] = blank_result(&e);
    const ek_dtype dtype = dense[e.count].dtype;
    block_tensor *const cotangent = block_tensor_draw(
        random, e.terms[e.count], e.cuts, dtype, (block_form)random_between(random, 0, FORMS - 1));
    ek_sparse *results[MOST_INPUTS + 1] = {NULL}, **places[MOST_INPUTS + 1] = {NULL};
    ek_view views[MOST_INPUTS + 1];
    const ek_view *given[MOST_INPUTS + 1] = {NULL};
    const int64_t choice = random_between(random, 1, (2 << e.count) - 1);
    for (int i = 0; i <= e.count; i++) {
        if (i < e.count)
            dense[i] = blank_like(random, &e.tensors[i]->twin, dtype);
        views[i] = tensor_view(&dense[i]);
        given[i] = choice >> i & 1 ? &views[i] : NULL;
        places[i] = given[i] ? &results[i] : NULL;
    }
    const bool has_cotangent = !one_in(random, 4), conjugates = one_in(random, 2);
    const ek_view twin = tensor_view(&cotangent->twin);
    assert_ok(ek_einsum_gradients(e.spec, e.count, e.twins,
                                  &(ek_gradient_views){has_cotangent ? &twin : NULL, given[e.count],
                                                       given, .conjugates = conjugates},
                                  &e.options));
    const ek_sparse_gradients wanted = {has_cotangent ? cotangent->sparse : NULL, places[e.count],
                                        places, .conjugates = conjugates};
    bool right =
        (seed % 2
             ? ek_sparse_einsum_gradients(e.spec, e.count, e.inputs, &wanted, &e.options)
             : ek_sparse_einsum_labels_gradients(&(ek_label_spec){e.labels, &e.labels[e.count]},
                                                 e.count, e.inputs, &wanted, &e.options)) == EK_OK;
    right = right && (!given[e.count] || is_its_value(&e, results[e.count], &dense[e.count]));
    for (int i = 0; i < e.count && right; i++)
        right =
            !given[i] || (has_elements_of(results[i], &dense[i], false) &&
                          has_blocks(results[i], e.forms[i] == DENSE ? (bool[MOST_BLOCKS]){true}
                                                                     : e.tensors[i]->has_block));
    for (int i = 0; i <= e.count; i++) {
        ek_sparse_destroy(results[i]);
        tensor_unmap(&dense[i]);
    }
    block_tensor_destroy(cotangent);
    return end_einsum(&e, right);
}

static void drawn_gradients_are_the_dense_ones_in_just_their_inputs_blocks(void **state) {
    (void)state;
    ek_context *const context = make_context(0);
    run_seeds(600, gradients_are_right, context);
    ek_context_destroy(context);
}

typedef struct {
    block_einsum einsum;
    ek_sparse *value;
} job;

/* Makes a copy, a view, an einsum and a gradient. Only the einsum is kept. */
static void *use_tensors(void *argument) {
    job *const own = argument;
    const block_einsum *const e = &own->einsum;
    ek_sparse *made[3] = {NULL};
    const ek_sparse_gradients wanted = {.gradients = (ek_sparse * *[MOST_INPUTS]){&made[2]}};
    const bool works =
        ek_sparse_transpose(e->inputs[0], NULL, &made[0]) == EK_OK &&
        ek_sparse_add(made[0], made[0], &e->options, &made[1]) == EK_OK &&
        ek_sparse_norm(made[0], &e->options, &(double){0}) == EK_OK &&
        ek_sparse_einsum_gradients(e->spec, e->count, e->inputs, &wanted, &e->options) == EK_OK &&
        ek_sparse_einsum(e->spec, e->count, e->inputs, &e->options, &own->value) == EK_OK;
    for (int i = 0; i < COUNT_OF(made); i++)
        ek_sparse_destroy(made[i]);
    return works ? argument : NULL;
}

/* The first of the threads has a small stack. */
static bool is_right_on_three_threads(uint64_t seed, void *context) {
    job jobs[3] = {{.value = NULL}};
    block_einsum *const e = &jobs[0].einsum;
    draw_einsum(seed, EK_F16, context, e);
    jobs[1] = jobs[2] = jobs[0];
    const pthread_t others[] = {start(use_tensors, &jobs[1]), start(use_tensors, &jobs[2])};
    bool right = succeeds_on_a_small_stack(use_tensors, &jobs[0]);
    for (int i = 0; i < COUNT_OF(others); i++)
        right &= succeeded(others[i]);
    tensor dense = blank_result(e);
    assert_ok(ek_einsum(e->spec, e->count, e->twins, VIEW(tensor_view(&dense)), &e->options));
    for (int i = 0; i < COUNT_OF(jobs); i++) {
        right = right && is_its_value(e, jobs[i].value, &dense);
        ek_sparse_destroy(jobs[i].value);
    }
    tensor_unmap(&dense);
    return end_einsum(e, right);
}

static void threads_share_tensors_and_a_stack_of_64_KiB_is_enough(void **state) {
    (void)state;
    ek_context *const context = make_context(0);
    run_seeds(150, is_right_on_three_threads, context);
    ek_context_destroy(context);
}

static void a_remembered_plan_serves_only_the_same_blocks_and_strides(void **state) {
    (void)state;
    const ek_options options = {.context = make_context(1)};
    static const struct {
        int32_t column;
        int64_t strides[2];
        double sums[4];
    } rounds[] = {{0, {2, 1}, {4, 6, 0, 0}},
                  {1, {2, 1}, {0, 0, 4, 6}},
                  {1, {1, 2}, {0, 0, 3, 7}},
                  {0, {2, 1}, {4, 6, 0, 0}}};
    for (int i = 0; i < COUNT_OF(rounds); i++) {
        const double *const sums = rounds[i].sums, scale = i + 1;
        const ek_sparse_block block = {AT(0, rounds[i].column),
                                       ek_strided(VALUES(scale, 2 * scale, 3 * scale, 4 * scale),
                                                  EK_F64, SHAPE(2, 2), rounds[i].strides)};
        ek_sparse *x = NULL, *result = NULL;
        assert_ok(ek_sparse_wrap(EK_F64, 2, SECTIONS(CUT(2), CUT(2, 2)), 1, &block, &x));
        assert_ok(ek_sparse_einsum("ij->j", TENSORS(x), &options, &result));
        assert_dense(result, scale * sums[0], scale * sums[1], scale * sums[2], scale * sums[3]);
        ek_sparse_destroy(result);
        ek_sparse_destroy(x);
    }
    ek_context_destroy(options.context);
}

static void a_managed_operand_gives_a_managed_result(void **state) {
    (void)state;
    ek_tensor *managed = NULL;
    ek_sparse *const matrix = off_diagonal(), *vector = NULL, *product = NULL;
    assert_ok(ek_tensor_create(EK_F64, SHAPE(3), &managed));
    const ek_view view = ek_tensor_view(managed);
    assert_ok(ek_fill(&view, ek_real(2), NULL));
    assert_ok(ek_sparse_wrap_dense(&view, &vector));
    assert_ok(ek_sparse_einsum("ij,j", TENSORS(matrix, vector), NULL, &product));
    ek_sparse_destroy(vector);
    ek_tensor_destroy(managed);
    assert_int_equal(sparse_info(product).elements.flags, EK_MANAGED);
    assert_true(block_view(product, 1).flags == EK_MANAGED && block_view(product, 1).offset == 1);
    assert_dense(product, 6, 6, 8);
    ek_sparse_destroy(product);
    ek_sparse_destroy(matrix);
}

static void an_explanation_counts_the_blocks_that_meet_and_cannot_be_run(void **state) {
    (void)state;
    ek_sparse *const x = off_diagonal();
    const ek_labels terms[] = {{LIST(0, 1)}, {LIST(1, 2)}, {LIST(2, 3)}};
    ek_plan *plans[2] = {NULL};
    assert_ok(ek_sparse_einsum_explain("ij,jk", TENSORS(x, x), NULL, &plans[0]));
    assert_ok(ek_sparse_einsum_labels_explain(&(ek_label_spec){terms, NULL}, TENSORS(x, x, x), NULL,
                                              &plans[1]));
    ek_sparse_destroy(x);
    for (int i = 0; i < COUNT_OF(plans); i++) {
        ek_plan_info info;
        ek_plan_step steps[2];
        int32_t count;
        assert_ok(ek_plan_get_info(plans[i], &info));
        assert_string_equal(info.strategy, "blocks");
        assert_int_equal(info.flops, i == 0 ? 2 * (2 + 4) : 2 * (2 + 4) + 2 * (2 + 4));
        assert_ok(ek_plan_list_steps(plans[i], steps, 2, &count));
        assert_int_equal(count, 1 + i);
        assert_fails(ek_plan_run(plans[i], (const void *[3]){NULL}, NULL, NULL), EK_ERROR_ARGUMENT,
                     "cannot be run");
        assert_fails(ek_plan_run_group(plans[i], NULL, NULL, NULL, NULL), EK_ERROR_ARGUMENT,
                     "no plan of a group");
        ek_plan_destroy(plans[i]);
    }
}

static void a_cancelled_einsum_gives_no_result_and_spoils_no_later_one(void **state) {
    (void)state;
    enum { SIDE = 128, CUTS = 4 };
    const ek_sections cut = CUT(SIDE, SIDE, SIDE, SIDE);
    watcher w = {.caller = pthread_self(), .cancel_at = 1};
    const ek_options options = {make_context(1), .progress = watch, .progress_data = &w};
    assert_ok(ek_context_set_param(options.context, "cpu.progress.work", 1));
    ek_sparse *ones = NULL, *square = NULL;
    assert_ok(ek_sparse_from_dense(
        VIEW(ek_strided(VALUES(1), EK_F64, SHAPE(CUTS * SIDE, CUTS * SIDE), (int64_t[]){0, 0})),
        SECTIONS(cut, cut), -1, NULL, NULL, &ones));
    assert_fails(ek_sparse_einsum("ij,jk", TENSORS(ones, ones), &options, &square), EK_CANCELLED,
                 "cancelled");
    assert_true(!square && w.calls == 1);
    w.latest = 0;
    assert_ok(ek_sparse_einsum("ij,jk", TENSORS(ones, ones), &options, &square));
    assert_true(!w.misbehaved && w.latest > 0.5);
    assert_true(*(double *)block_view(square, CUTS * CUTS - 1).data == CUTS * SIDE);
    ek_sparse_destroy(square);
    ek_sparse_destroy(ones);
    ek_context_destroy(options.context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missing_blocks_are_never_multiplied_even_by_inf),
        cmocka_unit_test(a_dense_operand_broadcasts_and_its_gradient_is_summed),
        cmocka_unit_test(drawn_einsums_have_the_dense_values_in_just_the_blocks_that_meet),
        cmocka_unit_test(drawn_einsums_are_sliced_to_fit_a_memory_limit_or_refused),
        cmocka_unit_test(drawn_gradients_are_the_dense_ones_in_just_their_inputs_blocks),
        cmocka_unit_test(threads_share_tensors_and_a_stack_of_64_KiB_is_enough),
        cmocka_unit_test(a_remembered_plan_serves_only_the_same_blocks_and_strides),
        cmocka_unit_test(a_managed_operand_gives_a_managed_result),
        cmocka_unit_test(an_explanation_counts_the_blocks_that_meet_and_cannot_be_run),
        cmocka_unit_test(a_cancelled_einsum_gives_no_result_and_spoils_no_later_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
