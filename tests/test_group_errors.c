/* What a group refuses: outputs that overlap, and wrong members, tensors, lists and plans. */
#include "literals.h"
#include "support/group.h"
#include "support/trial.h"

#include <string.h>

/* Four vectors lie anywhere in a short array, with any steps: the left and the right input, and two
 * outputs. Whether they share an element is found by counting each element's users. */
static bool is_refused_just_if_shared(uint64_t seed, void *refusals) {
    enum { LENGTH = 150, VECTORS = 4 };
    generator random = {seed};
    double memory[LENGTH], before[LENGTH];
    fill_with_digits(memory, LENGTH, (uint32_t)seed);
    memcpy(before, memory, sizeof memory);
    const int64_t count = random_between(&random, 1, 9);
    int64_t steps[VECTORS];
    ek_view vectors[VECTORS];
    bool is_used[LENGTH] = {false}, is_shared = false;
    for (int v = 0; v < VECTORS; v++) {
        const int64_t step = random_between(&random, 1, 8), span = (count - 1) * step;
        const int64_t lowest = random_between(&random, 0, LENGTH - 1 - span);
        steps[v] = one_in(&random, 3) ? -step : step;
        vectors[v] = ek_strided(memory, EK_F64, 1, &count, &steps[v]);
        vectors[v].offset = steps[v] < 0 ? lowest + span : lowest;
        for (int64_t at = lowest; at <= lowest + span; at += step) {
            is_shared |= v >= OUTPUT && is_used[at];
            is_used[at] = true;
        }
    }
    const ek_group_views views = {{1, &vectors[LEFT]},
                                  {1, &vectors[RIGHT]},
                                  {2, &vectors[OUTPUT]},
                                  1,
                                  .members = &(ek_group_member){0}};
    const ek_status status = ek_einsum_group("i,i->i", &views, NULL);
    *(int *)refusals += is_shared;
    for (int64_t i = 0; i < count && !is_shared; i++) {
        double *element[VECTORS];
        for (int v = 0; v < VECTORS; v++)
            element[v] = &before[vectors[v].offset + i * steps[v]];
        *element[OUTPUT] = *element[LEFT] * *element[RIGHT];
        *element[OUTPUT + 1] = 0;
    }
    for (int i = 0; i < LENGTH; i++)
        if (memory[i] != before[i])
            return false;
    return is_shared ? status == EK_ERROR_ARGUMENT && strstr(ek_last_error(), "share memory")
                     : status == EK_OK;
}

static void outputs_are_refused_just_when_they_share_an_element(void **state) {
    (void)state;
    int refusals = 0;
    if (run_seeds(4000, is_refused_just_if_shared, &refusals) && scaled(4000) > 100)
        assert_in_range(refusals, scaled(4000) / 5, scaled(4000) * 4 / 5);
}

static void a_plan_looks_for_overlap_again_when_its_memory_changes(void **state) {
    (void)state;
    double x[] = {1, 2}, out[4] = {0};
    const ek_group_views views = {{INPUTS(SHAPED(2))},
                                  {INPUTS(SHAPED(2))},
                                  {INPUTS(SHAPED(2), SHAPED(2))},
                                  2,
                                  .members = (ek_group_member[]){{0}, {0, 0, 1, ek_integer(3)}}};
    const void *const inputs[] = {x};
    ek_plan *plan = NULL;
    assert_ok(ek_einsum_group_plan("i,i->i", &views, NULL, &plan));
    for (int round = 0; round < 2; round++) {
        assert_ok(ek_plan_run_group(plan, inputs, inputs, (void *[]){out, out + 2}, NULL));
        assert_fails(ek_plan_run_group(plan, inputs, inputs, (void *[]){out + 1, out}, NULL),
                     EK_ERROR_ARGUMENT, "outputs[1] and outputs[0] share memory");
        assert_fails(ek_plan_run_group(plan, inputs, (const void *[]){out + 2},
                                       (void *[]){out, out + 2}, NULL),
                     EK_ERROR_ARGUMENT, "right[0]");
        assert_values(out, 1, 4, 3, 12);
    }
    ek_plan_destroy(plan);
}

/* After one change to a sound group, it is refused and nothing is written. */
#define assert_refused_after(change, status, text)                                                 \
    do {                                                                                           \
        group *const g = sound_group();                                                            \
        ek_group_views views = group_views(g);                                                     \
        change;                                                                                    \
        assert_fails(ek_einsum_group(g->spec, &views, &g->options), status, text);                 \
        assert_true(group_is_untouched(g));                                                        \
        group_destroy(g);                                                                          \
    } while (0)

/* The third tensor of a list, or the third member, is the last. So the others could have run. */
#define LAST(operand) g->lists[operand].views[2]

static group *sound_group(void) {
    group *const g = group_of("ab,bc->ac", EK_F64, NULL);
    for (int i = 0; i < 3; i++)
        group_add_member(g, EXTENTS(2 + i, 3, 5), NEW, NEW, NEW);
    group_fill(g);
    return g;
}

static void a_wrong_member_is_named_and_nothing_is_written(void **state) {
    (void)state;
    assert_refused_after(g->members[2].left = 3, EK_ERROR_ARGUMENT,
                         "member 2: it names left[3], but that list has 3");
    assert_refused_after(g->members[2].right = -1, EK_ERROR_ARGUMENT, "right[-1]");
    assert_refused_after(g->members[2].output = INT32_MAX, EK_ERROR_ARGUMENT,
                         "outputs[2147483647]");
    assert_refused_after(g->members[2].output = 1, EK_ERROR_SHAPE, "member 2: ");
    assert_refused_after(LAST(RIGHT).shape = EXTENTS(2, 5), EK_ERROR_SHAPE, "member 2: ");
    assert_refused_after(LAST(LEFT).rank = 1, EK_ERROR_SHAPE, "member 2: ");
    assert_refused_after(g->members[2].alpha = ek_complex(0, 1), EK_ERROR_DTYPE, "member 2: alpha");
}

static void a_wrong_tensor_is_named_and_nothing_is_written(void **state) {
    (void)state;
    assert_refused_after(LAST(LEFT).dtype = EK_F32, EK_ERROR_DTYPE,
                         "left[2]: its type is f32, but the first of its list has f64");
    assert_refused_after(LAST(RIGHT).flags = EK_ON_DEVICE, EK_ERROR_ARGUMENT,
                         "right[2]: the tensors of a list must all be");
    assert_refused_after(LAST(RIGHT).data = NULL, EK_ERROR_ARGUMENT, "right[2]: ");
    assert_refused_after(LAST(OUTPUT).data = (char *)LAST(OUTPUT).data + 1, EK_ERROR_ARGUMENT,
                         "outputs[2]: ");
    assert_refused_after(LAST(LEFT).shape = EXTENTS(4, -3), EK_ERROR_SHAPE, "left[2]: ");
    assert_refused_after(LAST(LEFT).rank = EK_MAX_RANK + 1, EK_ERROR_SHAPE, "left[2]: ");
    assert_refused_after(LAST(LEFT).strides = EXTENTS(INT64_MAX / 2, 1), EK_ERROR_OVERFLOW,
                         "left[2]: ");
    assert_refused_after(LAST(OUTPUT).strides = EXTENTS(1, 1), EK_ERROR_SHAPE, "outputs[2]: ");
    assert_refused_after(LAST(OUTPUT).flags = EK_CONJUGATED, EK_ERROR_ARGUMENT, "outputs[2]: ");
    assert_refused_after(LAST(OUTPUT).reserved[1] = 1, EK_ERROR_ARGUMENT, "outputs[2]: ");
}

static void wrong_lists_specs_and_options_are_refused(void **state) {
    (void)state;
    assert_refused_after(views.left.views = NULL, EK_ERROR_ARGUMENT, "left is NULL");
    assert_refused_after(views.outputs.count = -1, EK_ERROR_ARGUMENT, "its count, -1,");
    assert_refused_after(views.right.count = EK_MAX_MEMBERS + 1, EK_ERROR_ARGUMENT, "134217728");
    assert_refused_after(views.members = NULL, EK_ERROR_ARGUMENT, "the members are NULL");
    assert_refused_after(views.member_count = EK_MAX_MEMBERS + 1, EK_ERROR_ARGUMENT, "134217728");
    assert_refused_after(views.reserved[3] = 1, EK_ERROR_ARGUMENT, "ek_group_views");
    assert_refused_after(g->spec = NULL, EK_ERROR_ARGUMENT, "`spec` is NULL");
    assert_refused_after(g->spec = "ab,bc->az", EK_ERROR_SPEC, "'z'");
    assert_refused_after(g->options.beta = ek_complex(1, 1), EK_ERROR_DTYPE, "beta");
    assert_refused_after(g->options.exponent = &(int64_t){0}, EK_ERROR_UNSUPPORTED, "exponent");
    assert_refused_after(g->options.queue = g, EK_ERROR_ARGUMENT, "queue");
    assert_fails(ek_einsum_group("i,i", NULL, NULL), EK_ERROR_ARGUMENT, "`views` is NULL");
    assert_fails(ek_einsum_group_plan("i,i", &(ek_group_views){0}, NULL, NULL), EK_ERROR_ARGUMENT,
                 "`plan` is NULL");
}

static void a_wrong_spec_is_refused_even_with_no_members(void **state) {
    (void)state;
    assert_refused_after((g->spec = "ab,bc->a!", views.member_count = 0), EK_ERROR_SPEC, "'!'");
}

static void a_plan_is_run_only_by_its_own_function_on_sound_arguments(void **state) {
    (void)state;
    group *const g = sound_group();
    const ek_view inputs[] = {g->lists[LEFT].views[0], g->lists[RIGHT].views[0]};
    const void *const data[] = {inputs[LEFT].data, inputs[RIGHT].data};
    void *const *const outputs = g->lists[OUTPUT].data;
    ek_plan *const plan = group_plan(g), *pair = NULL;
    ek_plan_step step;
    int32_t count;
    assert_ok(ek_einsum_plan(g->spec, 2, inputs, g->lists[OUTPUT].views, NULL, &pair));
    assert_ok(ek_plan_list_steps(plan, &step, 1, &count));
    assert_int_equal(count, 1);
    assert_int_equal(step.flops, 2 * (2 + 3 + 4) * 3 * 5);

    assert_fails(ek_plan_run(plan, data, *outputs, NULL), EK_ERROR_ARGUMENT, "ek_plan_run_group()");
    assert_fails(ek_plan_run_gradients(plan, data, NULL, *outputs, NULL, NULL), EK_ERROR_ARGUMENT,
                 "no plan of gradients");
    assert_fails(group_run_plan(g, pair, NULL), EK_ERROR_ARGUMENT, "no plan of a group");
    assert_fails(group_run_plan(g, step.plan, NULL), EK_ERROR_ARGUMENT, "no plan of a group");
    assert_fails(group_run_plan(g, NULL, NULL), EK_ERROR_ARGUMENT, "`plan` is NULL");
    assert_fails(ek_plan_run_group(plan, NULL, data, outputs, NULL), EK_ERROR_ARGUMENT,
                 "`left` is NULL");
    assert_fails(group_run_plan(g, plan, &(ek_options){.accumulator = EK_F32}), EK_ERROR_ARGUMENT,
                 "cannot become f32");
    assert_true(group_is_untouched(g));
    ek_plan_destroy(pair);
    ek_plan_destroy(plan);
    group_destroy(g);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outputs_are_refused_just_when_they_share_an_element),
        cmocka_unit_test(a_plan_looks_for_overlap_again_when_its_memory_changes),
        cmocka_unit_test(a_wrong_member_is_named_and_nothing_is_written),
        cmocka_unit_test(a_wrong_tensor_is_named_and_nothing_is_written),
        cmocka_unit_test(wrong_lists_specs_and_options_are_refused),
        cmocka_unit_test(a_wrong_spec_is_refused_even_with_no_members),
        cmocka_unit_test(a_plan_is_run_only_by_its_own_function_on_sound_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
