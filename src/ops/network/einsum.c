/* Einsum of three or more inputs, and gradients: checking a call, and finding its script or
 * compiling one. */
#include "ops/network/network.h"
#include "problem/layout.h"
#include "runtime/options.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The runs that a plan's order is sought for. */
enum { RUNS_OF_A_PLAN = 100 };

static ek_status check_order_options(const ek_options *options) {
    if ((unsigned)options->ordering > EK_ORDER_WRITTEN)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the ordering %d is unknown", (int)options->ordering);
    if ((unsigned)options->minimize > EK_MINIMIZE_SIZE)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the objective %d is unknown", (int)options->minimize);
    if (!(options->effort >= 0) || isinf(options->effort))
        return EK_FAIL(EK_ERROR_ARGUMENT, "the effort is negative or not finite");
    if (options->sliced_count != 0 &&
        (options->sliced_count < 0 || options->sliced_count > EK_MAX_SLICED_LABELS ||
         !options->sliced || options->path_length == 0))
        return EK_FAIL(EK_ERROR_ARGUMENT,
                       "sliced labels need a path and a list of up to %d, but their count is %d",
                       EK_MAX_SLICED_LABELS, options->sliced_count);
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

typedef struct {
    const ek_einsum_spec *spec;
    const ek_view *inputs, *output;
    const ek_gradient_views *gradients; /* in place of an output */
    int32_t runs;
    ek_plan plan;
    ek_problem types;
    ek_arena arena; /* for the key and the pointers of a call */
    _Alignas(max_align_t) char on_stack[1024];
} network_call;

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
    dtypes[EK_C] = (uint8_t)(output ? output->dtype : promoted);
}

/* Checks the shapes of the other views of a call for gradients, and takes in their types. */
static ek_status summarise_gradients(const network_call *call, uint8_t dtypes[EK_OPERANDS]) {
    const ek_gradient_views *const views = call->gradients;
    const int32_t count = call->spec->count;
    EK_TRY(ek_check_reserved(views->reserved, EK_COUNT_OF(views->reserved), "ek_gradient_views"));
    if (views->cotangent) {
        EK_TRY(ek_check_shape(views->cotangent, EK_COTANGENT));
        dtypes[EK_B] = (uint8_t)ek_dtype_promote(dtypes[EK_B], views->cotangent->dtype);
    }
    dtypes[EK_C] = EK_BOOL;
    for (int32_t tensor = 0; tensor <= count; tensor++) {
        const ek_view *const result = ek_result_view(views, count, tensor);
        const int name = ek_result_name(count, tensor);
        EK_TRY(result ? ek_check_shape(result, name) : EK_OK);
        if (result && result->dtype == EK_BOOL)
            return EK_FAIL(EK_ERROR_DTYPE, "%s is bool, which no result of gradients may be",
                           ek_operand_name(name).text);
        dtypes[EK_C] =
            result ? (uint8_t)ek_dtype_promote(dtypes[EK_C], result->dtype) : dtypes[EK_C];
    }
    return dtypes[EK_C] != EK_BOOL
               ? EK_OK
               : EK_FAIL(EK_ERROR_ARGUMENT, "neither the value nor any gradient is asked for");
}

static ek_status check_results_hold(const network_call *call, ek_dtype accumulator) {
    for (int32_t tensor = 0; tensor <= call->spec->count && ek_is_complex(accumulator); tensor++) {
        const ek_view *const result = ek_result_view(call->gradients, call->spec->count, tensor);
        if (result && !ek_is_complex(result->dtype))
            return EK_FAIL(EK_ERROR_DTYPE, "all results are %s here, but one has the real type %s",
                           ek_dtype_name(accumulator), ek_dtype_name(result->dtype));
    }
    return EK_OK;
}

/* Checks the inputs and the options, and sets all of a plan but its listing. */
static ek_status begin_plan(network_call *call, const ek_options *options) {
    const int32_t count = call->spec->count;
    ek_problem *const types = &call->types;
    ek_plan *const plan = &call->plan;
    for (int input = 0; input < count; input++)
        EK_TRY(ek_check_shape(&call->inputs[input], ek_input(input)));
    *plan = (ek_plan){
        .inputs = count, .problem = types, .options = options ? *options : ek_default_options};
    ek_problem_begin(types, 0);
    summarise_dtypes(count, call->inputs, call->output, types->dtype);
    EK_TRY(call->gradients ? summarise_gradients(call, types->dtype) : EK_OK);
    plan->options.exponent = NULL; /* which only a run reads */
    EK_TRY(ek_read_options(&plan->options, types->dtype, &types->accumulator, &plan->call));
    EK_TRY(call->gradients ? check_results_hold(call, types->accumulator) : EK_OK);
    plan->options.exponent = options ? options->exponent : NULL;
    EK_TRY(check_order_options(&plan->options));
    plan->context = plan->options.context;
    return ek_resolve_context(&plan->context);
}

/* A key is written twice: first with no words, to count them. */
typedef struct {
    size_t length;
    int64_t *words;
} key_words;

static void put(key_words *key, int64_t word) {
    if (key->words)
        key->words[key->length] = word;
    key->length++;
}

static void put_list(key_words *key, int count, const int32_t *items) {
    put(key, count);
    for (int i = 0; i < count; i++)
        put(key, items[i]);
}

static ek_status put_view(key_words *key, const ek_view *view, int operand, bool has_strides) {
    int64_t strides[EK_MAX_RANK];
    EK_TRY(has_strides ? ek_read_strides(view, operand, strides) : EK_OK);
    put(key, view->dtype);
    put(key, (int64_t)view->flags);
    put(key, view->offset);
    put(key, view->rank);
    for (int axis = 0; axis < view->rank; axis++) {
        put(key, view->shape[axis]);
        put(key, has_strides ? strides[axis] : 0);
    }
    return EK_OK;
}

static ek_status put_gradients(key_words *key, int32_t count, const ek_gradient_views *views) {
    put(key, views->conjugates | (views->cotangent != NULL) << 1);
    EK_TRY(views->cotangent ? put_view(key, views->cotangent, EK_COTANGENT, true) : EK_OK);
    for (int32_t tensor = 0; tensor <= count; tensor++) {
        const ek_view *const result = ek_result_view(views, count, tensor);
        put(key, result != NULL);
        EK_TRY(result ? put_view(key, result, ek_result_name(count, tensor), true) : EK_OK);
    }
    return EK_OK;
}

/* Everything that a script depends on, but for its context. */
static ek_status write_key(key_words *key, const network_call *call) {
    const ek_einsum_spec *const spec = call->spec;
    const ek_plan *const plan = &call->plan;
    key->length = 0;
    put(key, call->gradients ? -spec->count : spec->count);
    for (int input = 0; input < spec->count; input++) {
        put_list(key, spec->inputs[input].count, spec->inputs[input].labels);
        EK_TRY(
            put_view(key, &call->inputs[input], ek_input(input), call->output || call->gradients));
    }
    put(key, spec->text != NULL);
    put_list(key, spec->has_output ? spec->output.count : -1, spec->output.labels);
    put(key, plan->problem->accumulator);
    put(key, plan->call.beta_class);
    int64_t effort;
    memcpy(&effort, &plan->options.effort, sizeof effort);
    put(key, effort);
    put(key,
        plan->options.ordering | plan->options.minimize << 8 | plan->options.sliced_count << 16);
    for (int i = 0; i < plan->options.sliced_count; i++) {
        put(key, plan->options.sliced[i].label);
        put(key, plan->options.sliced[i].width);
    }
    put(key, plan->options.memory_limit);
    put(key, plan->options.path_length);
    for (int i = 0; i < plan->options.path_length; i++)
        put_list(key, plan->options.path[i].count, plan->options.path[i].positions);
    if (call->gradients)
        return put_gradients(key, spec->count, call->gradients);
    return call->output ? put_view(key, call->output, EK_C, true) : EK_OK;
}

static ek_status compile(const void *argument, ek_cached *entry) {
    const network_call *const call = argument;
    ek_network network;
    ek_status status = ek_network_bind(call->spec, call->inputs, &network);
    if (status == EK_OK)
        status = call->gradients
                     ? ek_network_compile_gradients(&network, call->gradients, &call->plan,
                                                    call->runs, entry)
                     : ek_network_compile(&network, call->output, &call->plan, call->runs, entry);
    ek_network_free(&network);
    return status;
}

static void begin_call(const ek_einsum_spec *spec, const ek_view *inputs, const ek_view *output,
                       int32_t runs, network_call *call) {
    call->runs = runs;
    call->spec = spec;
    call->inputs = inputs;
    call->output = output;
    call->gradients = NULL;
    call->arena = ek_arena_on(call->on_stack, sizeof call->on_stack);
}

/* Sets a plan that holds its listing, but not its context. Free the arena whatever the status. */
static ek_status prepare(network_call *call, const ek_options *options) {
    ek_plan *const plan = &call->plan;
    EK_TRY(begin_plan(call, options));
    key_words key = {0};
    EK_TRY(write_key(&key, call));
    EK_TAKE(&call->arena, key.words, key.length);
    EK_TRY(write_key(&key, call));
    EK_TRY(ek_cache_acquire(
        &plan->context->cache,
        (ek_cache_key){EK_NETWORKS, call->runs, key.words, key.length * sizeof *key.words}, compile,
        call, &plan->held));
    plan->listing = plan->held->value;
    return EK_OK;
}

static ek_status refusal_of(const ek_plan *plan) {
    return plan->listing->refusal ? EK_FAIL(EK_ERROR_MEMORY, "%s", plan->listing->refusal) : EK_OK;
}

static ek_status run(network_call *call) {
    EK_TRY(refusal_of(&call->plan));
    const void **data;
    EK_TAKE(&call->arena, data, call->spec->count);
    for (int input = 0; input < call->spec->count; input++)
        data[input] = call->inputs[input].data;
    const ek_gradient_views *const views = call->gradients;
    if (!views)
        return ek_plan_run(&call->plan, data, call->output->data, NULL);
    void **results;
    EK_TAKE(&call->arena, results, call->spec->count + 1);
    for (int32_t tensor = 0; tensor <= call->spec->count; tensor++) {
        const ek_view *const result = ek_result_view(views, call->spec->count, tensor);
        results[tensor] = result ? result->data : NULL;
    }
    return ek_plan_run_gradients(&call->plan, data,
                                 views->cotangent ? views->cotangent->data : NULL,
                                 results[call->spec->count], results, NULL);
}

static ek_status run_once(network_call *call, const ek_options *options) {
    ek_status status = prepare(call, options);
    if (status == EK_OK) {
        status = run(call);
        ek_cache_release(call->plan.held);
    }
    ek_arena_free(&call->arena);
    return status;
}

/* Only an explanation may be of a network that is refused. */
static ek_status make_plan(network_call *call, const ek_options *options, bool is_explanation,
                           ek_plan **plan) {
    ek_status status = prepare(call, options);
    ek_arena_free(&call->arena);
    if (status == EK_OK && !is_explanation && (status = refusal_of(&call->plan)) != EK_OK)
        ek_cache_release(call->plan.held);
    return status == EK_OK ? ek_plan_publish(&call->plan, plan) : status;
}

ek_status ek_network_einsum(const ek_einsum_spec *spec, const ek_view *inputs,
                            const ek_view *output, const ek_options *options) {
    EK_TRY(ek_check_shape(output, EK_C));
    network_call call;
    begin_call(spec, inputs, output, 1, &call);
    return run_once(&call, options);
}

ek_status ek_network_einsum_plan(const ek_einsum_spec *spec, const ek_view *inputs,
                                 const ek_view *output, const ek_options *options, ek_plan **plan) {
    EK_REQUIRE(plan);
    EK_TRY(ek_check_shape(output, EK_C));
    network_call call;
    begin_call(spec, inputs, output, RUNS_OF_A_PLAN, &call);
    return make_plan(&call, options, false, plan);
}

ek_status ek_network_einsum_explain(const ek_einsum_spec *spec, const ek_view *inputs,
                                    const ek_view *output, const ek_options *options,
                                    ek_plan **plan) {
    EK_REQUIRE(plan);
    EK_TRY(output ? ek_check_shape(output, EK_C) : EK_OK);
    network_call call;
    begin_call(spec, inputs, output, 1, &call);
    return make_plan(&call, options, true, plan);
}

ek_status ek_network_gradients(const ek_einsum_spec *spec, const ek_view *inputs,
                               const ek_gradient_views *views, const ek_options *options,
                               ek_plan **plan) {
    EK_REQUIRE(views);
    EK_TRY(options ? ek_check_gradient_options(options) : EK_OK);
    network_call call;
    begin_call(spec, inputs, NULL, plan ? RUNS_OF_A_PLAN : 1, &call);
    call.gradients = views;
    return plan ? make_plan(&call, options, false, plan) : run_once(&call, options);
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
