/* From a network to the script of a plan, within the caller's memory limit. */
#include "ops/network/network.h"
#include "problem/layout.h"
#include "problem/shape.h"
#include "runtime/plan/listing.h"

#include <inttypes.h>
#include <math.h>

/* An order that is over the limit is sought again with less room: by this factor each time, and at
 * last with none. The attempts do not depend on the limit, so the least of them is a limit that
 * will be met. */
#define TIGHTENING 0.7
enum { MOST_ATTEMPTS = 16 };

static bool leaves_no_choice(const ek_options *options) {
    for (int i = 0; i < options->path_length; i++)
        if (options->path[i].count > 2)
            return false;
    return options->path_length > 0;
}

typedef struct {
    const ek_view *output;
    const ek_plan *plan;
    ek_poll poll;
    ek_compiled_tree tree;
    ek_listing *listing;
} compilation;

/* Makes one of the caller's tensors an operand. A diagonal's strides add up. */
static ek_status read_operand(const ek_compiled_tree *tree, int tensor, const ek_view *view,
                              ek_operand *operand) {
    const bool is_output = tensor == tree->network->inputs;
    const int32_t *const indices = tree->network->tensors[tensor].indices;
    int64_t strides[EK_MAX_RANK];
    EK_TRY(ek_read_strides(view, is_output ? EK_C : ek_input(tensor), strides));
    ek_layout *const layout = &operand->layout;
    EK_TAKE(tree->arena, layout->axes, view->rank);
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->shape[axis] == 1)
            continue;
        const int place = ek_layout_find(layout, indices[axis]);
        layout->rank += place == layout->rank;
        layout->axes[place].index = indices[axis];
        layout->axes[place].stride += strides[axis];
    }
    operand->dtype = view->dtype;
    operand->is_conjugated = view->flags & EK_CONJUGATED && ek_is_complex(view->dtype);
    return ek_new_slot(tree->arena, is_output ? EK_OUTPUT_SLOT : tensor, &operand->ref.buffer);
}

/* Starts afresh, and makes a script whose steps are yet to be solved. See ek_network_order(). */
static ek_status attempt(compilation *work, double room) {
    ek_compiled_tree *const tree = &work->tree;
    const ek_network *const network = tree->network;
    const int32_t root = ek_root_of(tree);
    ek_pair *pairs;
    ek_arena_empty(tree->arena);
    EK_TAKE(tree->arena, work->listing, 1);
    EK_TAKE(tree->arena, pairs, network->inputs);
    EK_TAKE(tree->arena, tree->operands, root + 1);
    EK_TRY(ek_network_order(network, &work->plan->options, room, &work->poll, pairs));
    for (int input = 0; input < network->inputs; input++)
        EK_TRY(read_operand(tree, input, &network->views[input], &tree->operands[input]));
    EK_TRY(read_operand(tree, network->inputs, work->output, &tree->operands[root]));
    EK_TRY(ek_compile_tree(tree, pairs));

    ek_builder builder = ek_begin_script(tree->arena, &work->listing->script);
    for (int32_t number = network->inputs; number <= root; number++) {
        const ek_operand *const result = &tree->operands[number];
        ek_problem *problem;
        EK_TRY(ek_problem_of_pair(tree, number, &problem));
        problem->beta_class = number == root ? (uint8_t)work->plan->call.beta_class : EK_BETA_ZERO;
        const ek_step step = ek_product_step(
            problem, (ek_buffer_ref[]){tree->operands[result->sources[0]].ref,
                                       tree->operands[result->sources[1]].ref, result->ref});
        EK_TRY(ek_add_step(&builder, &step));
    }
    return ek_place_intermediates(&builder, &work->poll);
}

static ek_status compile_within_limit(compilation *work) {
    const ek_options *const options = &work->plan->options;
    const int attempts = leaves_no_choice(options) ? 1 : MOST_ATTEMPTS;
    double room = INFINITY;
    int64_t least = INT64_MAX;
    for (int count = 1; count <= attempts; count++) {
        EK_TRY(attempt(work, room));
        const int64_t bytes = work->listing->script.intermediate_bytes;
        if (options->memory_limit == 0 || bytes <= options->memory_limit)
            return EK_OK;
        least = ek_min(least, bytes);
        const double elements = (double)least / (double)ek_size_of(work->tree.dtype);
        room = count + 1 < attempts ? TIGHTENING * fmin(room, elements) : 0;
    }
    return EK_FAIL(EK_ERROR_MEMORY,
                   "the memory limit is %" PRId64 " bytes, but %s needs %" PRId64
                   " (%s) for its intermediates",
                   options->memory_limit,
                   options->path_length ? "the path" : "the leanest order found", least,
                   ek_format_bytes(least).text);
}

/* An operand's position in a path's list just before a step: the older ones still waiting. */
static int32_t position_of(const ek_compiled_tree *tree, int32_t operand, int32_t result) {
    int32_t position = 0;
    for (int32_t older = 0; older < operand; older++)
        position += tree->operands[older].consumer >= result;
    return position;
}

static ek_status name_steps(compilation *work) {
    const ek_compiled_tree *const tree = &work->tree;
    ek_plan_step *step = work->listing->steps;
    for (int32_t number = tree->network->inputs; number <= ek_root_of(tree); number++, step++) {
        EK_TRY(ek_poll_after(&work->poll, number)); /* for position_of() */
        step->count = 2;
        for (int side = 0; side < 2; side++) {
            step->operands[side] = tree->operands[number].sources[side];
            step->positions[side] = position_of(tree, step->operands[side], number);
        }
        EK_TRY(ek_step_text(tree, number, &step->spec));
    }
    return EK_OK;
}

/* Booleans stay booleans between steps: their counts in f32 could grow to Inf, and Inf * 0 is not
 * false. */
static ek_dtype intermediate_dtype(const ek_shape *result, const ek_view *output,
                                   ek_dtype accumulator) {
    return result->dtype == EK_BOOL && output->dtype == EK_BOOL ? EK_BOOL : accumulator;
}

ek_status ek_network_compile(const ek_network *network, const ek_view *output, const ek_plan *plan,
                             ek_cached *entry) {
    ek_shape result;
    ek_network_shape(network, &result);
    EK_TRY(ek_check_output_shape(&result, output));
    const ek_dtype accumulator = plan->problem->accumulator;
    compilation work = {output,
                        plan,
                        {plan->options.progress, plan->options.progress_data, 0},
                        .tree = {network, &entry->arena, accumulator,
                                 intermediate_dtype(&result, output, accumulator), NULL}};
    EK_TRY(compile_within_limit(&work));
    entry->value = work.listing;
    EK_TRY(ek_prepare_listing(plan, network->views, output, entry));
    return name_steps(&work);
}
