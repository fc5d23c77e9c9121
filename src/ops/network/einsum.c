/* Einsum of three or more inputs: checking a call, and finding its sequence or compiling one. */
#include "ops/network/network.h"
#include "problem/layout.h"
#include "runtime/run.h"

#include <inttypes.h>
#include <stdlib.h>

static ek_status check_order_options(const ek_options *options) {
    if ((unsigned)options->ordering > EK_ORDER_WRITTEN)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the ordering %d is unknown", (int)options->ordering);
    if (options->memory_limit < 0)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the memory limit, %" PRId64 ", is negative",
                       options->memory_limit);
    if (options->path_length < 0 || (options->path_length > 0 && !options->path))
        return EK_FAIL(EK_ERROR_ARGUMENT, "the path is NULL or its length, %d, is negative",
                       options->path_length);
    for (int i = 0; i < options->path_length; i++)
        if (options->path[i].count < 1 || !options->path[i].positions)
            return EK_FAIL(EK_ERROR_ARGUMENT, "step %d of the path has no operands", i);
    return EK_OK;
}

/* The types of a two-input problem that would get the same accumulator. */
static void summarise_dtypes(int count, const ek_view *inputs, const ek_view *output,
                             uint8_t dtypes[EK_OPERANDS]) {
    const ek_dtype promoted = ek_promote_all(count, inputs);
    bool whole = true;
    for (int input = 0; input < count; input++)
        whole &= ek_kind_of(inputs[input].dtype) <= EK_KIND_INTEGER;
    const bool mixed_signs = whole && ek_kind_of(promoted) == EK_KIND_FLOAT;
    dtypes[EK_A] = (uint8_t)(mixed_signs ? EK_U64 : promoted);
    dtypes[EK_B] = (uint8_t)(mixed_signs ? EK_I64 : promoted);
    dtypes[EK_C] = (uint8_t)output->dtype;
}

/* Checks the views and the options, and sets all of a plan but its sequence. */
static ek_status begin_plan(int count, const ek_view *inputs, const ek_view *output,
                            const ek_options *options, ek_plan *plan) {
    for (int input = 0; input < count; input++)
        EK_TRY(ek_check_shape(&inputs[input], ek_input(input)));
    EK_TRY(ek_check_shape(output, EK_C));
    *plan = (ek_plan){.inputs = count, .options = options ? *options : ek_default_options};
    summarise_dtypes(count, inputs, output, plan->problem.dtype);
    EK_TRY(ek_read_options(&plan->options, plan->problem.dtype, &plan->problem.accumulator,
                           &plan->call));
    EK_TRY(check_order_options(&plan->options));
    plan->context = plan->options.context;
    return ek_resolve_context(&plan->context);
}

/* A key is written twice: first with no words, to count them. */
static void put(ek_sequence_key *key, int64_t word) {
    if (key->words)
        key->words[key->length] = word;
    key->length++;
}

static void put_list(ek_sequence_key *key, int count, const int32_t *items) {
    put(key, count);
    for (int i = 0; i < count; i++)
        put(key, items[i]);
}

static ek_status put_view(ek_sequence_key *key, const ek_view *view, int operand) {
    int64_t strides[EK_MAX_RANK];
    EK_TRY(ek_read_strides(view, operand, strides));
    put(key, view->dtype);
    put(key, (int64_t)view->flags);
    put(key, view->offset);
    put(key, view->rank);
    for (int axis = 0; axis < view->rank; axis++) {
        put(key, view->shape[axis]);
        put(key, strides[axis]);
    }
    return EK_OK;
}

/* Everything that a sequence depends on, but for its context. */
static ek_status write_key(ek_sequence_key *key, const ek_einsum_spec *spec, const ek_view *inputs,
                           const ek_view *output, const ek_plan *plan) {
    key->length = 0;
    put(key, spec->count);
    for (int input = 0; input < spec->count; input++) {
        put_list(key, spec->inputs[input].count, spec->inputs[input].labels);
        EK_TRY(put_view(key, &inputs[input], ek_input(input)));
    }
    put(key, spec->text != NULL);
    put_list(key, spec->has_output ? spec->output.count : -1, spec->output.labels);
    put(key, plan->problem.accumulator);
    put(key, plan->call.beta_class);
    put(key, plan->options.ordering);
    put(key, plan->options.memory_limit);
    put(key, plan->options.path_length);
    for (int i = 0; i < plan->options.path_length; i++)
        put_list(key, plan->options.path[i].count, plan->options.path[i].positions);
    return put_view(key, output, EK_C);
}

static ek_status compile(const ek_einsum_spec *spec, const ek_view *inputs, const ek_view *output,
                         ek_plan *plan) {
    ek_options resolved = plan->options;
    resolved.context = plan->context;
    resolved.accumulator = plan->problem.accumulator;
    ek_network network;
    ek_status status = ek_network_bind(spec, inputs, &network);
    if (status == EK_OK)
        status = ek_network_compile(&network, output, &resolved, &plan->sequence);
    ek_network_free(&network);
    return status;
}

/* Sets a plan that holds its sequence, but not its context. */
static ek_status prepare(const ek_einsum_spec *spec, const ek_view *inputs, const ek_view *output,
                         const ek_options *options, ek_plan *plan) {
    EK_TRY(begin_plan(spec->count, inputs, output, options, plan));
    ek_sequence_key key = {0};
    EK_TRY(write_key(&key, spec, inputs, output, plan));
    key.words = calloc(key.length, sizeof *key.words);
    EK_REQUIRE_MEMORY(key.words, "a plan");
    ek_status status = write_key(&key, spec, inputs, output, plan);

    ek_sequence_cache *const cache = &plan->context->sequences;
    if (status == EK_OK && !ek_sequence_find(cache, &key, &plan->sequence)) {
        status = compile(spec, inputs, output, plan);
        if (status == EK_OK) {
            ek_sequence_remember(cache, key, plan->sequence);
            return EK_OK;
        }
    }
    free(key.words);
    return status;
}

ek_status ek_network_einsum(const ek_einsum_spec *spec, const ek_view *inputs,
                            const ek_view *output, const ek_options *options) {
    ek_plan plan;
    EK_TRY(prepare(spec, inputs, output, options, &plan));
    const void **const data = calloc((size_t)spec->count, sizeof *data);
    for (int input = 0; data && input < spec->count; input++)
        data[input] = inputs[input].data;
    const ek_status status = data ? ek_plan_run(&plan, data, output->data, NULL)
                                  : EK_OUT_OF_MEMORY("the list of inputs");
    free(data);
    ek_plan_release(&plan);
    return status;
}

ek_status ek_network_einsum_plan(const ek_einsum_spec *spec, const ek_view *inputs,
                                 const ek_view *output, const ek_options *options, ek_plan **plan) {
    EK_REQUIRE(plan);
    ek_plan draft;
    EK_TRY(prepare(spec, inputs, output, options, &draft));
    return ek_plan_publish(&draft, plan);
}

ek_status ek_network_einsum_shape(const ek_einsum_spec *spec, const ek_view *inputs,
                                  ek_shape *result) {
    EK_REQUIRE(result);
    ek_network network;
    const ek_status status = ek_network_bind(spec, inputs, &network);
    if (status == EK_OK)
        ek_network_shape(&network, result);
    ek_network_free(&network);
    return status;
}
