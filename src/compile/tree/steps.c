/* The steps of a tree, in the loops of compile/scopes.h.
 *
 * Intermediates are laid out once, for slices of the full width. An index whose last range is
 * shorter gets that range a loop of its own, with the same layouts and smaller problems.
 *
 * If the result of the sum's loop is small, its slices add up in several parts, which threads can
 * share, and a further step adds those. How many there are does not depend on the threads. */
#include "compile/tree/steps.h"

#include "compile/scopes.h"

#include <string.h>

enum { MOST_PARTS = 1024 };

typedef struct {
    const ek_tree_request *request;
    ek_compiled_tree *tree;
    const ek_network *whole;
    ek_network_index *indices; /* with the extents of the slice whose steps are being added */
    uint8_t *scopes;
    int32_t sum;
    /* By operand: how far each cut moves it from one range to the next, in bytes; or NULL. */
    int64_t **cut_strides;
} emitter;

/* A script that is being built: the outermost, or the body of a loop. */
typedef struct frame {
    struct frame *outer;
    ek_builder *builder;
    int scope;
    double turns; /* of all the loops around it */
    int32_t last; /* the operand that is its output */
    ek_buffer_ref output;

    ek_loop_nest *loop;
    ek_buffer **slots; /* by operand: that of the loop's input, once it has become one */
    int cuts[EK_MAX_SLICED_LABELS];       /* by axis */
    int64_t firsts[EK_MAX_SLICED_LABELS]; /* by axis: the range that it begins with */
} frame;

static const ek_cut *cuts_of(const emitter *state) {
    return state->request->order->cuts;
}

static ek_status note_cut(emitter *state, int32_t number, int cut) {
    ek_operand *const operand = &state->tree->operands[number];
    ek_layout *const layout = &operand->layout;
    const ek_cut at = cuts_of(state)[cut];
    const int place = ek_layout_find(layout, at.index);
    if (place == layout->rank)
        return EK_OK;
    if (!state->cut_strides[number])
        EK_TAKE(state->tree->arena, state->cut_strides[number], state->request->order->cut_count);
    state->cut_strides[number][cut] =
        layout->axes[place].stride * at.width * ek_size_of(operand->dtype);
    state->scopes[number] |= state->indices[at.index].kept ? EK_IN_OPEN_LOOP : EK_IN_SUM_LOOP;
    if (at.width == 1)
        memmove(&layout->axes[place], &layout->axes[place + 1],
                (size_t)(--layout->rank - place) * sizeof *layout->axes);
    return EK_OK;
}

/* Makes the tree that of one slice. */
static ek_status narrow(emitter *state) {
    ek_compiled_tree *const tree = state->tree;
    const ek_sliced_order *const order = state->request->order;
    const int32_t inputs = state->whole->inputs, root = ek_root_of(tree);
    EK_TAKE(tree->arena, state->scopes, root + 1);
    if (order->cut_count == 0)
        return EK_OK;
    ek_network *slice;
    EK_TAKE(tree->arena, slice, 1);
    EK_TAKE(tree->arena, state->indices, state->whole->index_count);
    EK_TAKE(tree->arena, state->cut_strides, root + 1);
    *slice = *state->whole;
    slice->indices =
        memcpy(state->indices, slice->indices, (size_t)slice->index_count * sizeof *slice->indices);
    tree->network = slice;
    for (int cut = 0; cut < order->cut_count; cut++) {
        state->indices[order->cuts[cut].index].extent = order->cuts[cut].width;
        for (int32_t tensor = 0; tensor <= inputs; tensor++)
            EK_TRY(note_cut(state, tensor < inputs ? tensor : root, cut));
    }
    state->sum = ek_find_scopes(inputs, order->pairs, state->scopes);
    return EK_OK;
}

/* Gives a tensor's strides along the axes of a frame's loop, and moves it to the first turn. */
static ek_status follow_loop(const emitter *state, const frame *at, const int64_t *cut_strides,
                             ek_buffer_ref *ref, const int64_t **strides) {
    int64_t *own = NULL;
    if (cut_strides)
        EK_TAKE(state->tree->arena, own, at->loop->axis_count);
    for (int axis = 0; own && axis < at->loop->axis_count; axis++) {
        own[axis] = cut_strides[at->cuts[axis]];
        ref->offset += own[axis] * at->firsts[axis];
    }
    *strides = own;
    return EK_OK;
}

/* How a frame refers to an operand. One from outside a loop becomes an input of that loop. */
static ek_status reach(const emitter *state, frame *at, int32_t number, ek_buffer_ref *ref) {
    const bool is_input = number < state->whole->inputs;
    *ref = state->tree->operands[number].ref;
    if (!at->loop || (!is_input && ek_home_of(state->scopes, state->sum, number) == at->scope))
        return EK_OK;
    if (!at->slots[number]) {
        ek_loop_input *const input = &at->loop->inputs[at->loop->input_count];
        EK_TRY(reach(state, at->outer, number, &input->ref));
        EK_TRY(follow_loop(state, at, state->cut_strides ? state->cut_strides[number] : NULL,
                           &input->ref, &input->strides));
        EK_TRY(ek_new_slot(state->tree->arena, at->loop->input_count++, &at->slots[number]));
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
    if (at->loop && (at->loop->adds || at->loop->terms > 1))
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
        ek_pair_step *const pair = &state->request->pairs[number - state->whole->inputs];
        pair->step = pair->step ? pair->step : *added;
        pair->share +=
            at->turns *
            (step.flops == pair->step->flops ? 1 : (double)step.flops / (double)pair->step->flops);
    }
    return ek_poll_after(state->request->poll, 256);
}

static ek_status add_scope(emitter *state, frame *at);

/* The loops over some cuts, which write one buffer. */
typedef struct {
    int scope;
    int32_t last;
    ek_buffer_ref output;
    bool is_last;              /* it is the output of the frame that they are in */
    const int64_t *strides;    /* of the output, by cut */
    int axis_count, term_axes; /* the output stands still along the first */
    int cuts[EK_MAX_SLICED_LABELS];
} nest;

/* Lays a loop out. `shorts` has a bit for each ragged cut in turn, which says to take its last
 * range rather than the others. Returns false if it has a bit too many. */
static bool choose_ranges(const emitter *state, const nest *loops, unsigned shorts,
                          int64_t *extents, frame *inner) {
    ek_loop_nest *const loop = inner->loop;
    for (int axis = 0; axis < loops->axis_count; axis++) {
        const ek_cut cut = cuts_of(state)[inner->cuts[axis] = loops->cuts[axis]];
        const int64_t extent = state->whole->indices[cut.index].extent, rest = extent % cut.width;
        const bool is_short = rest > 0 && shorts & 1;
        shorts >>= rest > 0;
        state->indices[cut.index].extent = is_short ? rest : cut.width;
        inner->firsts[axis] = is_short ? extent / cut.width : 0;
        extents[axis] = is_short ? 1 : extent / cut.width;
        loop->turns *= extents[axis];
        loop->terms *= axis < loops->term_axes ? extents[axis] : 1;
        loop->adds |= is_short && axis < loops->term_axes;
    }
    return shorts == 0;
}

static ek_status add_loops(emitter *state, frame *at, const nest *loops) {
    ek_arena *const arena = state->tree->arena;
    for (unsigned shorts = 0;; shorts++) {
        ek_loop_nest *loop;
        int64_t *extents;
        ek_builder builder;
        EK_TAKE(arena, loop, 1);
        EK_TAKE(arena, extents, loops->axis_count);
        *loop = (ek_loop_nest){.axis_count = loops->axis_count,
                               .extents = extents,
                               .turns = 1,
                               .terms = 1,
                               .threads = 1,
                               .is_rescaled = !at->loop && state->request->is_rescaled};
        frame inner = {at, &builder, loops->scope, .last = loops->last, .loop = loop};
        if (!choose_ranges(state, loops, shorts, extents, &inner))
            return EK_OK; /* with the full widths again */
        inner.turns = at->turns * (double)loop->turns;
        ek_step step = {.kind = EK_STEP_LOOP,
                        .accumulator = state->tree->accumulator,
                        .operands[EK_C] = loops->output,
                        .loop = loop};
        EK_TAKE(arena, loop->inputs, state->whole->inputs);
        /* NOLINTNEXTLINE(bugprone-sizeof-expression) */
        EK_TAKE(arena, inner.slots, ek_root_of(state->tree));
        EK_TAKE(arena, loop->body, 1);
        EK_TRY(follow_loop(state, &inner, loops->strides, &step.operands[EK_C],
                           &loop->output_strides));
        EK_TRY(ek_new_slot(arena, EK_OUTPUT_SLOT, &inner.output.buffer));
        builder = ek_begin_script(arena, loop->body);
        EK_TRY(add_scope(state, &inner));
        EK_TRY(ek_place_intermediates(&builder, state->request->poll));
        EK_TRY(add_step(state, at, &step, loops->is_last));
    }
}

static void list_cuts(const emitter *state, bool are_open, nest *loops) {
    for (int cut = state->request->order->cut_count - 1; cut >= 0; cut--)
        if (state->indices[cuts_of(state)[cut].index].kept == are_open)
            loops->cuts[loops->axis_count++] = cut;
}

/* Makes the slowest axes of a sum parts, of `bytes` each, and returns how many there are. */
static int64_t choose_parts(const emitter *state, int64_t bytes, int64_t *strides, nest *loops) {
    int64_t parts = 1;
    for (loops->term_axes = loops->axis_count; loops->term_axes > 0; loops->term_axes--) {
        const int cut = loops->cuts[loops->term_axes - 1];
        const int64_t ranges = ek_ranges_of(state->whole, cuts_of(state)[cut]);
        if (ranges > ek_min(MOST_PARTS, state->request->most_bytes_of_parts / bytes) / parts)
            break;
        strides[cut] = parts * bytes;
        parts *= ranges;
    }
    return parts;
}

/* Gives a dense layout with the axes in the same order, and its elements. */
static ek_status lay_out_densely(const emitter *state, const ek_layout *model, ek_layout *dense,
                                 int64_t *elements) {
    dense->rank = model->rank;
    EK_TAKE(state->tree->arena, dense->axes, model->rank);
    *elements = 1;
    for (int i = 0; i < model->rank; i++) {
        const ek_layout_axis axis = model->axes[i];
        dense->axes[i] = (ek_layout_axis){axis.index, 1};
        for (int j = 0; j < model->rank; j++)
            if (ek_abs(model->axes[j].stride) < ek_abs(axis.stride) ||
                (ek_abs(model->axes[j].stride) == ek_abs(axis.stride) && j > i))
                dense->axes[i].stride *= state->indices[model->axes[j].index].extent;
        *elements *= state->indices[axis.index].extent;
    }
    return EK_OK;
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
        ek_problem_add(problem, state->indices[from->axes[i].index].extent, from->axes[i].stride, 0,
                       result->layout.axes[i].stride);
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
    nest loops = {state->scopes[state->sum], state->sum, .is_last = state->sum == at->last};
    ek_layout dense;
    int64_t elements, *strides;
    list_cuts(state, false, &loops);
    EK_TAKE(tree->arena, strides, state->request->order->cut_count);
    EK_TRY(lay_out_densely(state, &whole.layout, &dense, &elements));
    const int64_t size = ek_size_of(tree->dtype),
                  parts = choose_parts(state, elements * size, strides, &loops);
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
    for (int32_t number = state->whole->inputs; number <= at->last; number++)
        if (state->scopes[number] == at->scope)
            EK_TRY(add_pair(state, at, number));
        else if (number == state->sum && ek_home_of(state->scopes, number, number) == at->scope)
            EK_TRY(add_sum(state, at));
    if (at->scope != 0 || !state->cut_strides || !(state->scopes[root] & EK_IN_OPEN_LOOP))
        return EK_OK;
    nest loops = {EK_IN_OPEN_LOOP, root, at->output, true, .strides = state->cut_strides[root]};
    list_cuts(state, true, &loops);
    return add_loops(state, at, &loops);
}

ek_status ek_add_tree(const ek_tree_request *request, ek_builder *builder) {
    ek_compiled_tree *const tree = request->tree;
    const int32_t root = ek_root_of(tree);
    emitter state = {request, tree, tree->network, .indices = tree->network->indices, .sum = -1};
    EK_TRY(narrow(&state));
    EK_TRY(ek_compile_tree(tree, request->order->pairs));
    frame outermost = {
        .builder = builder, .turns = 1, .last = root, .output = tree->operands[root].ref};
    return request->is_rescaled
               ? add_loops(&state, &outermost, &(nest){0, root, outermost.output, .is_last = true})
               : add_scope(&state, &outermost);
}
