/* The steps of a tree, in the loops of compile/scopes.h.
 *
 * If the result of the sum's loop is small, its slices add up in several parts, which threads can
 * share, and a further step adds those. How many there are does not depend on the threads. */
#include "compile/tree/steps.h"

#include "compile/scopes.h"
#include "compile/tree/slices.h"

enum { MOST_PARTS = 1024 };

typedef struct {
    const ek_tree_request *request;
    ek_compiled_tree *tree;
    ek_slicing slicing;
    uint8_t *scopes;
    int32_t sum;
} emitter;

/* A script that is being built: the outermost, or the body of a loop. */
typedef struct frame {
    struct frame *outer;
    ek_builder *builder;
    int scope;
    double turns; /* of all the loops around it */
    int32_t last; /* the operand that is its output */
    ek_buffer_ref output;

    const ek_slice_loops *loops; /* NULL for the outermost */
    ek_buffer **slots;           /* by operand: that of the loop's input, once it has become one */
} frame;

static const ek_cut *cuts_of(const emitter *state) {
    return state->request->order->cuts;
}

static ek_status find_scopes(emitter *state) {
    const ek_compiled_tree *const tree = state->tree;
    const ek_sliced_order *const order = state->request->order;
    EK_TAKE(tree->arena, state->scopes, ek_root_of(tree) + 1);
    for (int cut = 0; cut < order->cut_count; cut++) {
        const bool is_open = tree->network->indices[order->cuts[cut].index].kept;
        for (int32_t input = 0; input < tree->network->inputs; input++)
            if (tree->operands[input].cuts >> cut & 1)
                state->scopes[input] |= is_open ? EK_IN_OPEN_LOOP : EK_IN_SUM_LOOP;
    }
    state->sum = ek_find_scopes(tree->network->inputs, order->pairs, state->scopes);
    return EK_OK;
}

/* How a frame refers to an operand. One from outside a loop becomes an input of that loop. */
static ek_status reach(const emitter *state, frame *at, int32_t number, ek_buffer_ref *ref) {
    const ek_operand *const operand = &state->tree->operands[number];
    const bool is_input = number < state->tree->network->inputs;
    *ref = operand->ref;
    if (!at->loops || (!is_input && ek_home_of(state->scopes, state->sum, number) == at->scope))
        return EK_OK;
    if (!at->slots[number]) {
        EK_TRY(reach(state, at->outer, number, ref));
        EK_TRY(ek_pass_into_loop(&state->slicing, at->loops, operand->cut_strides, *ref,
                                 &at->slots[number]));
    }
    *ref = (ek_buffer_ref){at->slots[number], 0};
    return EK_OK;
}

/* Gives the buffer of an operand that a frame makes. Each body has intermediates of its own. */
static ek_status make_room(const emitter *state, const frame *at, int32_t number,
                           ek_buffer_ref *ref) {
    ek_buffer_ref *const own = &state->tree->operands[number].ref;
    if (number != at->last && own->buffer->first_step)
        EK_TRY(ek_new_intermediate(state->tree->arena, own->buffer->bytes, own->buffer->alignment,
                                   &own->buffer));
    *ref = number == at->last ? at->output : *own;
    return EK_OK;
}

/* All the steps before a script's last are guarded. Only the result's own range limits that one. */
static ek_status add_step(const emitter *state, const frame *at, ek_step *step, bool is_last) {
    step->is_guarded = state->request->is_guarded && !is_last;
    return ek_add_step(at->builder, step);
}

static ek_beta_class beta_class_of(const emitter *state, const frame *at) {
    if (at->loops && (at->loops->nest->adds || at->loops->nest->terms > 1))
        return EK_BETA_ONE;
    return at->last == ek_root_of(state->tree) ? state->request->beta_class : EK_BETA_ZERO;
}

static ek_status add_pair(const emitter *state, frame *at, int32_t number) {
    ek_buffer_ref refs[EK_OPERANDS];
    ek_problem *problem;
    for (int side = 0; side < 2; side++)
        EK_TRY(reach(state, at, state->tree->operands[number].sources[side], &refs[side]));
    EK_TRY(make_room(state, at, number, &refs[EK_C]));
    EK_TRY(ek_problem_of_pair(state->tree, number, &problem));
    problem->beta_class = (uint8_t)(number == at->last ? beta_class_of(state, at) : EK_BETA_ZERO);
    ek_step *const *const added = at->builder->next_step, step = ek_product_step(problem, refs);
    EK_TRY(add_step(state, at, &step, number == at->last));
    if (state->request->pairs) {
        ek_pair_step *const pair = &state->request->pairs[number - state->tree->network->inputs];
        pair->step = pair->step ? pair->step : *added;
        pair->share +=
            at->turns *
            (step.flops == pair->step->flops ? 1 : (double)step.flops / (double)pair->step->flops);
    }
    return ek_poll_after(state->request->poll, 256);
}

static ek_status add_scope(emitter *state, frame *at);

/* The loops of a scope, which write one buffer. */
typedef struct {
    int scope;
    int32_t last;
    ek_buffer_ref output;
    bool is_last;           /* it is the output of the frame that they are in */
    const int64_t *strides; /* of the output, by cut */
    ek_slice_loops over;
} scope_loops;

static ek_status add_loops(emitter *state, frame *at, scope_loops *loops) {
    ek_arena *const arena = state->tree->arena;
    for (unsigned number = 0;; number++) {
        EK_TRY(ek_begin_slice_loop(&state->slicing, number, state->tree->network->inputs,
                                   &loops->over));
        ek_loop_nest *const nest = loops->over.nest;
        if (!nest)
            return EK_OK;
        nest->is_rescaled = !at->loops && state->request->is_rescaled;
        ek_builder builder = ek_begin_script(arena, nest->body);
        frame inner = {at,           &builder,
                       loops->scope, at->turns * (double)nest->turns,
                       loops->last,  .loops = &loops->over};
        ek_step step = {.kind = EK_STEP_LOOP,
                        .accumulator = state->tree->accumulator,
                        .operands[EK_C] = loops->output,
                        .loop = nest};
        /* NOLINTNEXTLINE(bugprone-sizeof-expression) */
        EK_TAKE(arena, inner.slots, ek_root_of(state->tree));
        EK_TRY(ek_follow_loop(&state->slicing, &loops->over, loops->strides, &step.operands[EK_C],
                              &nest->output_strides));
        EK_TRY(ek_new_slot(arena, EK_OUTPUT_SLOT, &inner.output.buffer));
        EK_TRY(add_scope(state, &inner));
        EK_TRY(ek_place_intermediates(&builder, state->request->poll));
        EK_TRY(add_step(state, at, &step, loops->is_last));
    }
}

static void list_cuts(const emitter *state, bool are_open, ek_slice_loops *loops) {
    for (int cut = state->request->order->cut_count - 1; cut >= 0; cut--)
        if (state->slicing.indices[cuts_of(state)[cut].index].kept == are_open)
            loops->cuts[loops->axis_count++] = cut;
}

/* Makes the slowest axes of a sum parts, of `bytes` each, and returns how many there are. */
static int64_t choose_parts(const emitter *state, int64_t bytes, int64_t *strides,
                            ek_slice_loops *loops) {
    int64_t parts = 1;
    for (loops->term_axes = loops->axis_count; loops->term_axes > 0; loops->term_axes--) {
        const int cut = loops->cuts[loops->term_axes - 1];
        const int64_t ranges = ek_ranges_of(state->slicing.whole, cuts_of(state)[cut]);
        if (ranges > ek_min(MOST_PARTS, state->request->most_bytes_of_parts / bytes) / parts)
            break;
        strides[cut] = parts * bytes;
        parts *= ranges;
    }
    return parts;
}

/* Adds up `parts` tensors of the layout `from`, which are `stride` apart, into the sum's operand.
 */
static ek_status add_total(const emitter *state, frame *at, const ek_layout *from, int64_t parts,
                           int64_t stride, ek_buffer_ref sums) {
    const ek_operand *const result = &state->tree->operands[state->sum];
    const bool is_last = state->sum == at->last;
    ek_buffer_ref refs[EK_OPERANDS] = {sums};
    ek_problem *problem;
    EK_TRY(make_room(state, at, state->sum, &refs[EK_C]));
    EK_TAKE(state->tree->arena, problem, 1);
    ek_problem_begin(problem, 1);
    problem->dtype[EK_A] = problem->dtype[EK_B] = (uint8_t)state->tree->dtype;
    problem->dtype[EK_C] = (uint8_t)result->dtype;
    problem->accumulator = (uint8_t)state->tree->accumulator;
    problem->beta_class = (uint8_t)(is_last ? state->request->beta_class : EK_BETA_ZERO);
    for (int i = 0; i < from->rank; i++)
        ek_problem_add(problem, state->slicing.indices[from->axes[i].index].extent,
                       from->axes[i].stride, 0, result->layout.axes[i].stride);
    ek_problem_add_sum(problem, parts, stride, 0);
    EK_TRY(ek_problem_canonicalize(problem));
    ek_step step = ek_product_step(problem, refs);
    return add_step(state, at, &step, is_last);
}

/* The slices add up in their operand itself, unless they go in parts, or it is an output of another
 * type, which would be rounded again and again. */
static ek_status add_sum(emitter *state, frame *at) {
    ek_compiled_tree *const tree = state->tree;
    ek_operand *const result = &tree->operands[state->sum], whole = *result;
    scope_loops loops = {state->scopes[state->sum], state->sum, .is_last = state->sum == at->last};
    ek_layout dense;
    int64_t elements, *strides;
    list_cuts(state, false, &loops.over);
    EK_TAKE(tree->arena, strides, state->request->order->cut_count);
    EK_TRY(ek_lay_out_densely(tree, &whole.layout, &dense, &elements));
    const int64_t size = ek_size_of(tree->dtype),
                  parts = choose_parts(state, elements * size, strides, &loops.over);
    if (parts == 1 && whole.dtype == tree->dtype) {
        EK_TRY(make_room(state, at, state->sum, &loops.output));
        return add_loops(state, at, &loops);
    }
    loops.is_last = false;
    loops.strides = strides;
    EK_TRY(ek_new_intermediate(tree->arena, parts * elements * size,
                               ek_alignment_for(parts * elements * size, tree->dtype),
                               &loops.output.buffer));
    result->layout = dense;
    result->dtype = tree->dtype;
    EK_TRY(add_loops(state, at, &loops));
    *result = whole;
    return add_total(state, at, &dense, parts, elements, loops.output);
}

static ek_status add_scope(emitter *state, frame *at) {
    const int32_t root = ek_root_of(state->tree);
    for (int32_t number = state->tree->network->inputs; number <= at->last; number++)
        if (state->scopes[number] == at->scope)
            EK_TRY(add_pair(state, at, number));
        else if (number == state->sum && ek_home_of(state->scopes, number, number) == at->scope)
            EK_TRY(add_sum(state, at));
    if (at->scope != 0 || !(state->scopes[root] & EK_IN_OPEN_LOOP))
        return EK_OK;
    scope_loops loops = {EK_IN_OPEN_LOOP, root, at->output, true,
                         .strides = state->tree->operands[root].cut_strides};
    list_cuts(state, true, &loops.over);
    return add_loops(state, at, &loops);
}

ek_status ek_add_tree(const ek_tree_request *request, ek_builder *builder) {
    ek_compiled_tree *const tree = request->tree;
    const int32_t root = ek_root_of(tree);
    emitter state = {request, .tree = tree};
    EK_TRY(ek_begin_slicing(tree, request->order, &state.slicing));
    EK_TRY(find_scopes(&state));
    EK_TRY(ek_compile_tree(tree, request->order->pairs));
    frame outermost = {
        .builder = builder, .turns = 1, .last = root, .output = tree->operands[root].ref};
    return request->is_rescaled
               ? add_loops(&state, &outermost,
                           &(scope_loops){0, root, outermost.output, .is_last = true})
               : add_scope(&state, &outermost);
}
