/* Random networks against one naive loop over all their labels. The values are small Gaussian
 * integers, so that every order gives exactly the same result. */
#include "support/check.h"
#include "support/random.h"

#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_INPUTS = 14, LABELS = 7, MOST_AXES = 4, MOST_EXTENT = 4, MOST_ELEMENTS = 256 };

typedef struct {
    int32_t rank, labels[MOST_AXES]; /* from 0 to LABELS - 1 */
    int64_t shape[MOST_AXES], strides[MOST_AXES];
    int64_t origin; /* where element (0, 0, ...) is */
    ek_dtype dtype;
    bool conjugate;
    double complex values[MOST_ELEMENTS];
    double complex storage[MOST_ELEMENTS]; /* the same, packed in `dtype` */
} operand;

typedef struct {
    int count;
    int64_t extents[LABELS];
    operand inputs[MOST_INPUTS], output;
    double complex alpha, beta;
    int64_t exponent;
} network;

/* Dense, but with the axes in any order and either direction. */
static void draw_strides(generator *random, operand *x) {
    int order[MOST_AXES];
    random_order(random, x->rank, order);
    int64_t stride = 1;
    for (int i = 0; i < x->rank; i++) {
        const int64_t extent = x->shape[order[i]] ? x->shape[order[i]] : 1;
        const bool reversed = one_in(random, 4);
        x->strides[order[i]] = reversed ? -stride : stride;
        x->origin += reversed ? stride * (extent - 1) : 0;
        stride *= extent;
    }
}

static void draw_values(generator *random, operand *x) {
    for (int i = 0; i < MOST_ELEMENTS; i++) {
        const double real = (double)random_between(random, -2, 2);
        x->values[i] = real + (x->dtype == EK_C128 ? (double)random_between(random, -1, 1) * I : 0);
        if (x->dtype == EK_I8)
            ((int8_t *)x->storage)[i] = (int8_t)real;
        else if (x->dtype == EK_F64)
            ((double *)x->storage)[i] = real;
        else
            x->storage[i] = x->values[i];
    }
}

/* `wanted` has the labels' extents, which a label gets unless every input broadcasts along it. */
static void draw_input(generator *random, const int64_t *wanted, network *net, operand *x) {
    static const ek_dtype dtypes[] = {EK_I8, EK_F64, EK_F64, EK_C128};
    const int64_t broadcast = random_between(random, 0, 4 * LABELS);
    x->rank = (int32_t)random_between(random, 0, MOST_AXES);
    for (int axis = 0; axis < x->rank; axis++) {
        const int32_t label = x->labels[axis] = (int32_t)random_between(random, 0, LABELS - 1);
        x->shape[axis] = label == broadcast ? 1 : wanted[label];
        if (x->shape[axis] != 1)
            net->extents[label] = x->shape[axis];
    }
    x->dtype = dtypes[random_between(random, 0, COUNT_OF(dtypes) - 1)];
    x->conjugate = one_in(random, 3);
    draw_strides(random, x);
    draw_values(random, x);
}

static bool is_in_an_input(const network *net, int32_t label) {
    for (int input = 0; input < net->count; input++)
        for (int axis = 0; axis < net->inputs[input].rank; axis++)
            if (net->inputs[input].labels[axis] == label)
                return true;
    return false;
}

static void draw_network(generator *random, network *net) {
    memset(net, 0, sizeof *net);
    int64_t wanted[LABELS];
    for (int label = 0; label < LABELS; label++) {
        wanted[label] = one_in(random, 60) ? 0 : random_between(random, 1, MOST_EXTENT);
        net->extents[label] = 1;
    }
    net->count = (int)random_magnitude(random, 3, MOST_INPUTS);
    for (int input = 0; input < net->count; input++)
        draw_input(random, wanted, net, &net->inputs[input]);

    operand *const output = &net->output;
    int order[LABELS];
    random_order(random, LABELS, order);
    for (int64_t i = random_between(random, 0, MOST_AXES); i-- > 0;)
        if (is_in_an_input(net, order[i])) {
            output->shape[output->rank] = net->extents[order[i]];
            output->labels[output->rank++] = order[i];
        }
    output->dtype = EK_C128;
    draw_strides(random, output);
    draw_values(random, output);
    net->alpha = one_in(random, 2) ? 1 : 2 - I;
    net->beta = one_in(random, 2) ? 0 : -3;
}

/* Where an operand's element is when the labels have these values. */
static int64_t place(const operand *x, const int64_t at[LABELS]) {
    int64_t offset = x->origin;
    for (int axis = 0; axis < x->rank; axis++)
        offset += x->shape[axis] == 1 ? 0 : at[x->labels[axis]] * x->strides[axis];
    return offset;
}

static int64_t elements_of(const operand *x) {
    int64_t elements = 1;
    for (int axis = 0; axis < x->rank; axis++)
        elements *= x->shape[axis];
    return elements;
}

/* Multiplies some pairs of inputs by 2^700 and 2^-700. That changes no result, but takes most
 * orders out of range. */
static void endanger(generator *random, network *net) {
    for (operand *x = net->inputs; x + 1 < net->inputs + net->count; x += 2) {
        const double factor = one_in(random, 2) ? 0x1p700 : 0x1p-700;
        for (int side = 0; side < 2 && x[0].dtype != EK_I8 && x[1].dtype != EK_I8; side++)
            for (int i = 0; i < 2 * MOST_ELEMENTS; i++)
                ((double *)x[side].storage)[i] *= side ? 1 / factor : factor;
    }
}

/* Puts the result in the output's `values`. */
static void contract_naively(network *net) {
    int64_t terms = 1;
    for (int64_t i = 0; i < elements_of(&net->output); i++)
        net->output.values[i] *= net->beta;
    for (int label = 0; label < LABELS; label++)
        terms *= net->extents[label];
    for (int64_t term = 0; term < terms; term++) {
        int64_t at[LABELS], rest = term;
        for (int label = 0; label < LABELS; rest /= net->extents[label++])
            at[label] = rest % net->extents[label];
        double complex product = net->alpha;
        for (const operand *x = net->inputs; x < net->inputs + net->count; x++)
            product *= x->conjugate ? conj(x->values[place(x, at)]) : x->values[place(x, at)];
        net->output.values[place(&net->output, at)] += product;
    }
}

static ek_view view_of(operand *x) {
    char *const data = (char *)x->storage + (size_t)x->origin * ek_dtype_size(x->dtype);
    ek_view view = ek_strided(data, x->dtype, x->rank, x->shape, x->strides);
    view.flags = x->conjugate ? EK_CONJUGATED : 0;
    return view;
}

typedef struct {
    ek_path_step steps[MOST_INPUTS];
    int32_t positions[MOST_INPUTS][MOST_INPUTS];
} path;

/* Steps of any size, and perhaps one of a single operand first. Returns their number. */
static int32_t draw_path(generator *random, int operands, path *way) {
    int32_t length = 0;
    for (; operands > 1; length++) {
        const int count = (int)random_magnitude(random, length ? 2 : 1, operands);
        random_order(random, operands, way->positions[length]);
        way->steps[length] = (ek_path_step){count, way->positions[length]};
        operands -= count - 1;
    }
    return length;
}

/* The bytes that the refusal of a limit of 1 says would do. */
static int64_t least_memory(const ek_label_spec *spec, int count, const ek_view *inputs,
                            const ek_view *output, ek_options options) {
    ek_plan *plan = NULL;
    options.memory_limit = 1;
    const ek_status status = ek_einsum_labels_plan(spec, count, inputs, output, &options, &plan);
    ek_plan_destroy(plan);
    if (status == EK_OK)
        return 1;
    assert_fails(status, EK_ERROR_MEMORY, " needs ");
    return strtoll(strstr(ek_last_error(), " needs ") + strlen(" needs "), NULL, 10);
}

/* In a workspace of the exact size, so that the sanitizers see a byte too many. */
static void run_by_plan(ek_plan *plan, int count, const ek_view *inputs, const ek_view *output,
                        ek_options options) {
    ek_plan_info info;
    assert_ok(ek_plan_get_info(plan, &info));
    assert_true(!options.memory_limit || info.intermediate_bytes <= options.memory_limit);
    const void *data[MOST_INPUTS];
    for (int input = 0; input < count; input++)
        data[input] = inputs[input].data;
    char *const memory = malloc(info.workspace_bytes + 1);
    options.workspace = memory + 1;
    options.workspace_bytes = info.workspace_bytes;
    assert_ok(ek_plan_run(plan, data, output->data, &options));
    free(memory);
    ek_plan_destroy(plan);
}

static void contract_somehow(generator *random, network *net) {
    ek_view inputs[MOST_INPUTS];
    ek_labels terms[MOST_INPUTS];
    for (int input = 0; input < net->count; input++) {
        inputs[input] = view_of(&net->inputs[input]);
        terms[input] = (ek_labels){net->inputs[input].rank, net->inputs[input].labels};
    }
    const ek_view output = view_of(&net->output);
    const ek_label_spec spec = {terms, &(ek_labels){net->output.rank, net->output.labels}};
    path way;
    ek_options options = {.alpha = ek_complex(creal(net->alpha), cimag(net->alpha)),
                          .beta = ek_real(creal(net->beta)),
                          .ordering = one_in(random, 3) ? EK_ORDER_GREEDY : EK_ORDER_AUTO,
                          .path = way.steps};
    if (one_in(random, 3))
        options.path_length = draw_path(random, net->count, &way);
    ek_sliced_label sliced[LABELS];
    options.sliced = sliced;
    for (int32_t label = 0; label < LABELS && options.path_length > 0; label++)
        if (one_in(random, 3) && is_in_an_input(net, label))
            sliced[options.sliced_count++] =
                (ek_sliced_label){label, label < 3 ? random_between(random, 1, 3) : 1};
    if (one_in(random, 3)) {
        const int64_t bytes = least_memory(&spec, net->count, inputs, &output, options);
        options.memory_limit =
            one_in(random, 4) && !options.sliced_count ? bytes : 32 * MOST_INPUTS + bytes / 8;
    }
    options.exponent = net->beta == 0 && one_in(random, 4) ? &net->exponent : NULL;

    if (one_in(random, 2)) {
        assert_ok(ek_einsum_labels(&spec, net->count, inputs, &output, &options));
    } else {
        ek_plan *plan;
        assert_ok(ek_einsum_labels_plan(&spec, net->count, inputs, &output, &options, &plan));
        run_by_plan(plan, net->count, inputs, &output, options);
    }
}

static void random_networks_match_a_naive_loop(void **state) {
    (void)state;
    static network net;
    const char *const only = getenv("EINKERN_TEST_SEED");
    const uint64_t first = only ? strtoull(only, NULL, 10) : 1;
    for (uint64_t seed = first; seed < first + (only ? 1 : (uint64_t)scaled(3000)); seed++) {
        generator random = {seed};
        draw_network(&random, &net);
        contract_naively(&net);
        if (one_in(&random, 3))
            endanger(&random, &net);
        contract_somehow(&random, &net);
        for (int i = 0; i < MOST_ELEMENTS; i++)
            if (net.output.storage[i] *
                    (i < elements_of(&net.output) ? exp2((double)net.exponent) : 1) !=
                net.output.values[i])
                fail_msg("element %d is wrong with EINKERN_TEST_SEED=%" PRIu64, i, seed);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_networks_match_a_naive_loop)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
