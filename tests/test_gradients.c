/* Gradients of an einsum, against a loop over all the labels; and what is refused. */
#include "literals.h"

#include <math.h>
#include <string.h>

enum { LABELS = 7, MOST_INPUTS = 7, MOST_RANK = 3, MOST_ELEMENTS = 5 * 5 * 5, UNTOUCHED = 77 };

/* The inputs of an einsum and then its cotangent. A result has every other element of its memory.
 */
typedef struct {
    int32_t inputs;
    int64_t extents[LABELS];
    struct tensor {
        int32_t rank, labels[MOST_RANK];
        int64_t shape[MOST_RANK], spaced[MOST_RANK], count;
        double values[MOST_ELEMENTS], expected[MOST_ELEMENTS], result[2 * MOST_ELEMENTS];
        bool is_wanted;
    } tensors[MOST_INPUTS + 1];
} network;

static int below(uint32_t *seed, int bound) {
    *seed = *seed * 1664525 + 1013904223;
    return (int)((*seed >> 16) % (uint32_t)bound);
}

static void draw_network(uint32_t *seed, network *drawn) {
    *drawn = (network){.inputs = 1 + below(seed, MOST_INPUTS)};
    bool is_used[LABELS] = {0};
    for (int label = 0; label < LABELS; label++)
        drawn->extents[label] = 2 + below(seed, label < 3 ? 4 : 2);
    for (int k = 0; k <= drawn->inputs; k++) {
        struct tensor *const tensor = &drawn->tensors[k];
        for (int tries = 1 + below(seed, MOST_RANK); tries > 0; tries--) {
            const int label = below(seed, LABELS);
            if (k < drawn->inputs || is_used[label])
                tensor->labels[tensor->rank++] = label;
            is_used[label] = k < drawn->inputs;
        }
        tensor->count = 1;
        for (int axis = tensor->rank - 1; axis >= 0; axis--) {
            tensor->spaced[axis] = 2 * tensor->count;
            tensor->count *= tensor->shape[axis] = drawn->extents[tensor->labels[axis]];
        }
        fill_with_digits(tensor->values, (int)tensor->count, *seed);
        for (int i = 0; i < COUNT_OF(tensor->result); i++)
            tensor->result[i] = UNTOUCHED;
        tensor->is_wanted = k == 0 || below(seed, 3) > 0;
    }
}

static int64_t place_in(const struct tensor *tensor, const int64_t *position) {
    int64_t place = 0;
    for (int axis = 0; axis < tensor->rank; axis++)
        place = place * tensor->shape[axis] + position[tensor->labels[axis]];
    return place;
}

static void expect_naively(network *drawn) {
    int64_t position[LABELS] = {0}, ends[LABELS] = {0};
    for (int k = 0; k < drawn->inputs; k++)
        for (int axis = 0; axis < drawn->tensors[k].rank; axis++)
            ends[drawn->tensors[k].labels[axis]] = drawn->tensors[k].shape[axis];
    for (int label = 0; label < LABELS;) {
        for (int k = 0; k <= drawn->inputs; k++) {
            double product = 1;
            for (int j = 0; j <= drawn->inputs; j++)
                product *=
                    j == k ? 1 : drawn->tensors[j].values[place_in(&drawn->tensors[j], position)];
            drawn->tensors[k].expected[place_in(&drawn->tensors[k], position)] += product;
        }
        for (label = 0; label < LABELS && ++position[label] >= ends[label]; label++)
            position[label] = 0;
    }
}

static ek_status differentiate(network *drawn, const ek_options *options, ek_plan_info *info) {
    ek_view views[MOST_INPUTS + 1], results[MOST_INPUTS + 1];
    const ek_view *wanted[MOST_INPUTS + 1];
    ek_labels terms[MOST_INPUTS + 1];
    const int32_t inputs = drawn->inputs;
    for (int k = 0; k <= inputs; k++) {
        struct tensor *const tensor = &drawn->tensors[k];
        terms[k] = (ek_labels){tensor->rank, tensor->labels};
        views[k] = ek_dense(tensor->values, EK_F64, tensor->rank, tensor->shape);
        results[k] =
            ek_strided(tensor->result, EK_F64, tensor->rank, tensor->shape, tensor->spaced);
        wanted[k] = tensor->is_wanted ? &results[k] : NULL;
    }
    const ek_label_spec spec = {terms, &terms[inputs]};
    const ek_gradient_views asked = {&views[inputs], wanted[inputs], .gradients = wanted};
    ek_plan *plan = NULL;
    if (ek_einsum_labels_gradients_plan(&spec, inputs, views, &asked, options, &plan) == EK_OK)
        assert_ok(ek_plan_get_info(plan, info));
    ek_plan_destroy(plan);
    return ek_einsum_labels_gradients(&spec, inputs, views, &asked, options);
}

/* Scales the first two inputs up and the next two down, so that most orders leave the range. */
static void strain_range(network *drawn) {
    for (int k = 0; k < 4; k++)
        for (int i = 0; i < drawn->tensors[k].count; i++) {
            drawn->tensors[k].values[i] = ldexp(drawn->tensors[k].values[i], k < 2 ? 600 : -600);
            drawn->tensors[k].expected[i] =
                ldexp(drawn->tensors[k].expected[i], k < 2 ? -600 : 600);
        }
}

static void drawn_networks_match_a_naive_loop_under_any_limit(void **state) {
    (void)state;
    static network drawn;
    int sliced = 0;
    for (uint32_t number = 0; number < 100 + scaled(900); number++) {
        uint32_t seed = number * 2654435761u;
        draw_network(&seed, &drawn);
        expect_naively(&drawn);
        if (drawn.inputs >= 4 && number % 3 == 0)
            strain_range(&drawn);
        const ek_options options = {.memory_limit = number % 4 ? 64 << below(&seed, 4) : 0};
        ek_plan_info info = {0};
        const ek_status status = differentiate(&drawn, &options, &info);
        if (status != EK_OK)
            assert_fails(status, options.memory_limit ? EK_ERROR_MEMORY : EK_OK, "memory limit");
        assert_true(!options.memory_limit || drawn.inputs <= 2 ||
                    info.intermediate_bytes <= options.memory_limit);
        sliced += info.slices > 1;
        for (const struct tensor *at = drawn.tensors; at <= drawn.tensors + drawn.inputs; at++)
            for (int i = 0; i < COUNT_OF(at->result); i++) {
                const bool is_written =
                    status == EK_OK && at->is_wanted && i % 2 == 0 && i < 2 * at->count;
                if (at->result[i] != (is_written ? at->expected[i / 2] : UNTOUCHED))
                    fail_msg("network %u: result %d is wrong", number, (int)(at - drawn.tensors));
            }
    }
    assert_true(sliced >= 10);
}

#define GRADIENTS(...) .gradients = ((const ek_view *[]){__VA_ARGS__})

static void a_plan_runs_on_other_data_with_a_cotangent_of_ones(void **state) {
    (void)state;
    const ek_view x = SHAPED(2);
    double value, first[2], last[2];
    ek_plan *plan;
    ek_plan_info info;
    assert_ok(ek_einsum_gradients_plan(
        "i,i,i->", INPUTS(x, x, x),
        &(ek_gradient_views){.value = VIEW(SCALAR(NULL)), GRADIENTS(&x, NULL, &x)}, NULL, &plan));
    const void *const inputs[] = {VALUES(1, 2), VALUES(3, 4), VALUES(5, 6)};
    assert_ok(
        ek_plan_run_gradients(plan, inputs, NULL, &value, (void *[]){first, NULL, last}, NULL));
    assert_true(value == 63);
    assert_values(first, 15, 24);
    assert_values(last, 3, 8);
    assert_ok(ek_plan_get_info(plan, &info));
    assert_string_equal(info.strategy, "gradients");
    assert_fails(ek_plan_run(plan, inputs, &value, NULL), EK_ERROR_ARGUMENT, "plan of gradients");
    assert_fails(ek_plan_run_gradients(plan, inputs, NULL, &value, NULL, NULL), EK_ERROR_ARGUMENT,
                 "the data of gradient 0 is NULL");
    assert_fails(ek_plan_run_gradients(plan, inputs, NULL, &value, (void *[]){first, NULL, last},
                                       &(ek_options){.beta = ek_real(1)}),
                 EK_ERROR_UNSUPPORTED, "beta");
    ek_plan_destroy(plan);
    assert_ok(ek_einsum_plan("i,i,i", INPUTS(x, x, x), VIEW(SCALAR(NULL)), NULL, &plan));
    assert_fails(ek_plan_run_gradients(plan, inputs, NULL, &value, NULL, NULL), EK_ERROR_ARGUMENT,
                 "no plan of gradients");
    ek_plan_destroy(plan);
}

static void the_tensor_of_a_lone_result_is_not_read(void **state) {
    (void)state;
    float gradient[2];
    assert_ok(ek_einsum_gradients(
        "i,i", INPUTS(SHAPED(2), TENSOR(VALUES(3, 4), 2)),
        &(ek_gradient_views){VIEW(SCALAR(VALUES(2))),
                             GRADIENTS(VIEW(ek_dense(gradient, EK_F32, SHAPE(2))), NULL)},
        NULL));
    assert_true(gradient[0] == 6 && gradient[1] == 8);
}

static void a_refused_call_writes_nothing(void **state) {
    (void)state;
    double a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8};
    const ek_view x = TENSOR(a, 2), inputs[] = {x, x}, *const good = VIEW(TENSOR(b, 2));
    const struct {
        ek_gradient_views views;
        ek_status status;
        const char *text;
    } cases[] = {
        {{0}, EK_ERROR_ARGUMENT, "neither the value nor any gradient"},
        {{GRADIENTS(good, NULL), .reserved = {1}}, EK_ERROR_ARGUMENT, "reserved"},
        {{GRADIENTS(good, VIEW(TENSOR(b + 1, 2)))}, EK_ERROR_ARGUMENT, "gradient 0 and gradient 1"},
        {{GRADIENTS(good, VIEW(TENSOR(a + 1, 2)))}, EK_ERROR_ARGUMENT, "and gradient 1 lie in"},
        {{GRADIENTS(good, VIEW(TENSOR(b + 2, 1)))},
         EK_ERROR_SHAPE,
         "axis 0 of gradient 1 has extent 1"},
        {{GRADIENTS(good, VIEW(ek_strided(b + 2, EK_F64, SHAPE(2), (int64_t[]){0})))},
         EK_ERROR_SHAPE,
         "gradient 1: axis 0"},
        {{&x, GRADIENTS(good, NULL)}, EK_ERROR_SHAPE, "the cotangent has rank 1"},
        {{.value = good}, EK_ERROR_SHAPE, "the output has rank 1"},
        {{VIEW(SCALAR(NULL)), GRADIENTS(good, NULL)},
         EK_ERROR_ARGUMENT,
         "the data of the cotangent"},
        {{GRADIENTS(good, VIEW(ek_dense(b + 2, EK_C64, SHAPE(2))))}, EK_ERROR_DTYPE, "real type"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_fails(ek_einsum_gradients("i,i", 2, inputs, &cases[i].views, NULL), cases[i].status,
                     cases[i].text);
    assert_fails(ek_einsum_gradients("i,i", 2, inputs, NULL, NULL), EK_ERROR_ARGUMENT, "`views`");
    assert_fails(ek_einsum_gradients("i,i", 2, inputs, &(ek_gradient_views){GRADIENTS(good, NULL)},
                                     &(ek_options){.alpha = ek_real(2)}),
                 EK_ERROR_UNSUPPORTED, "alpha");
    assert_values(a, 1, 2, 3, 4);
    assert_values(b, 5, 6, 7, 8);
}

static bool stop_at_once(void *calls, double fraction) {
    *(int *)calls += fraction > 0;
    return fraction == 0;
}

static void a_long_run_can_be_stopped(void **state) {
    (void)state;
    enum { N = 320 };
    static double a[N][N], gradient[N][N];
    const ek_view x = TENSOR(a, N, N);
    int calls = 0;
    const ek_options options = {
        .progress = stop_at_once, .progress_data = &calls, .memory_limit = sizeof a / 4};
    assert_fails(ek_einsum_gradients("ij,jk,kl,li", INPUTS(x, x, x, x),
                                     &(ek_gradient_views){
                                         GRADIENTS(NULL, VIEW(TENSOR(gradient, N, N)), NULL, NULL)},
                                     &options),
                 EK_CANCELLED, "");
    assert_int_equal(calls, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(drawn_networks_match_a_naive_loop_under_any_limit),
        cmocka_unit_test(a_plan_runs_on_other_data_with_a_cotangent_of_ones),
        cmocka_unit_test(the_tensor_of_a_lone_result_is_not_read),
        cmocka_unit_test(a_refused_call_writes_nothing),
        cmocka_unit_test(a_long_run_can_be_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
