/* The forward sweep: a value for each node that is needed, and the steps that write the root's. */
#include "compile/lower/lowering.h"
#include "compile/order/order.h"
#include "problem/layout.h"
#include "runtime/memory/job.h"
#include "runtime/script/finish.h"

#include <string.h>

/* A longer chain is cut, so that its order is found in milliseconds. */
enum { MOST_FACTORS = 64 };

enum { STEPS_PER_VERTEX = 256 }; /* about what lowering one takes, for ek_poll_after() */

/* Gives a window on all of a leaf or the output. Without a view, it is dense and on the engine. */
static ek_status open_window(ek_lowering *lowering, const ek_vertex *vertex, int64_t slot,
                             const ek_view *view, bool is_dense, ek_window *window) {
    const ek_expr *const node = vertex->node;
    const ek_view dense =
        ek_dense(NULL, node->dtype, node->rank, ek_state_of(lowering, vertex)->extents);
    int64_t strides[EK_MAX_RANK];
    EK_TRY(ek_read_strides(view && !is_dense ? view : &dense, EK_TENSOR, strides));
    *window = (ek_window){.dtype = node->dtype};
    EK_TAKE(lowering->arena, window->strides, node->index_count);
    memcpy(window->strides, strides, (size_t)node->rank * sizeof *strides);
    return ek_new_slot(lowering->arena, slot, &window->buffer);
}

/* Whether a view is host memory, and the engine is not the host. */
static bool is_foreign(const ek_lowering *lowering, const ek_view *view) {
    return lowering->device->space && view && ek_residence_of(view) == EK_HOST_MEMORY;
}

/* Host memory goes to a device at once, but only the part that is needed. */
static ek_status lower_leaf(ek_lowering *lowering, const ek_vertex *leaf,
                            const ek_pending **value) {
    const ek_setting *const setting = lowering->setting;
    const ek_expr *const node = leaf->node;
    const ek_range *const ranges = ek_state_of(lowering, leaf)->ranges;
    const bool is_array = node->kind == EK_NODE_ARRAY,
               is_packed = is_array && node->array.format.width;
    const ek_view *const view = is_array          ? &node->array.view
                                : setting->inputs ? &setting->inputs[leaf->input]
                                                  : NULL;
    ek_window window;
    EK_TRY(open_window(lowering, leaf, leaf->leaf, view,
                       is_packed || (!is_array && setting->is_dry_run), &window));
    if (is_packed)
        EK_TRY(ek_lower_packed(lowering, leaf, &window));
    for (int axis = 0; axis < node->rank; axis++) {
        window.offset += ranges[axis].start * window.strides[axis];
        window.strides[axis] *= ranges[axis].step;
    }
    ek_pending *made;
    EK_TRY(ek_new_value(lowering, node->dtype, node->rank, node->rank, ranges, 0, &made));
    made->order = window.strides;
    EK_TRY(ek_give_factor(lowering, made, window));
    *value = made;
    return is_foreign(lowering, view) ? ek_store(lowering, value, false) : EK_OK;
}

/* Whether an input's factors can join those of a product. Packed weights keep their partners. */
static bool can_join(const ek_lowering *lowering, const ek_vertex *vertex, const ek_pending *input,
                     bool has_packed, int factors) {
    const ek_ordering ordering = lowering->setting->ordering;
    return input->dtype == vertex->node->dtype && !has_packed && ordering != EK_ORDER_WRITTEN &&
           factors + input->factor_count - 1 <=
               (ordering == EK_ORDER_OPTIMAL ? EK_MAX_WINDOW : MOST_FACTORS);
}

/* A cast is left to the product only if it converts to the product's own type, or loses nothing. */
static bool can_be_read(const ek_pending *input, ek_dtype dtype, ek_window *factor) {
    return ek_is_a_factor(input, factor) &&
           (input->dtype == dtype || input->dtype == factor->dtype ||
            ek_size_of(factor->dtype) < 8 || ek_kind_of(factor->dtype) >= EK_KIND_FLOAT);
}

/* What the programs of a product's inputs come to, if they all move to its epilogue. */
typedef struct {
    int length, loads, constants;
    double doublings;
} moved_scalars;

/* Whether an input has no program, or only scalars that can be applied after the product. If so, it
 * counts them in. Scalars that are far from 1, or unknown, may be there to keep a product in range,
 * so they stay. One load stays free, in case that the product is stored before its epilogue. */
static bool can_move_scalars(moved_scalars *moved, const ek_pending *input) {
    enum { MOST_DOUBLINGS = 12 };
    if (!input->fusion)
        return true;
    const ek_program *const more = &input->fusion->program;
    const moved_scalars all = {moved->length + more->length, moved->loads + more->loads,
                               moved->constants + more->constants,
                               moved->doublings + ek_scaling_of(input)};
    if (all.length > EK_GROUP_OPERATIONS || all.loads >= EK_MAP_LOADS ||
        all.constants > EK_MAP_CONSTANTS || all.doublings > MOST_DOUBLINGS)
        return false;
    *moved = all;
    return true;
}

/* The scalars of a scaled product that joins another become a part of that one's epilogue. */
static ek_status take_scalars(ek_lowering *lowering, const ek_pending *from, ek_pending *product) {
    if (!product->fusion) {
        EK_TAKE(lowering->arena, product->fusion, 1);
        ek_add_instruction(product->fusion,
                           (ek_instruction){EK_OP_SUMS, (uint8_t)ek_widened(product->dtype), {0}});
    }
    ek_fusion scalars = *from->fusion;
    for (int load = 0; load < scalars.program.loads; load++)
        EK_TAKE(lowering->arena, scalars.loads[load].strides, product->index_count);
    ek_splice(product->fusion, &(ek_pending){.rank = product->rank, .fusion = &scalars},
              product->fusion->program.length - 1);
    return EK_OK;
}

static ek_status lower_product(ek_lowering *lowering, const ek_vertex *vertex, ek_pending **value) {
    const ek_expr *const node = vertex->node;
    int factors = node->input_count, extra = 0;
    bool has_packed = false;
    ek_window factor;
    moved_scalars scalars = {0};
    for (int input = 0; input < node->input_count; input++)
        has_packed |= ek_has_packed_factor(ek_state_of(lowering, vertex->inputs[input])->value);
    for (int input = 0; input < node->input_count; input++) {
        const ek_pending **const from = &ek_state_of(lowering, vertex->inputs[input])->value;
        if (can_be_read(*from, node->dtype, &factor))
            continue;
        if (!can_join(lowering, vertex, *from, has_packed, factors) ||
            !can_move_scalars(&scalars, *from))
            EK_TRY(ek_store(lowering, from, false));
        factors += (*from)->factor_count - 1;
        extra += (*from)->index_count - (*from)->rank;
    }
    EK_TRY(ek_new_value(lowering, node->dtype, node->rank, node->index_count,
                        ek_state_of(lowering, vertex)->ranges, extra, value));
    ek_pending *const made = *value;
    EK_TAKE(lowering->arena, made->factors, factors);
    ek_index_mapping mapping = {.extra_begin = node->index_count, .index_count = made->index_count};
    for (int input = 0; input < node->input_count; input++) {
        const ek_pending *const from = mapping.from =
            ek_state_of(lowering, vertex->inputs[input])->value;
        const bool is_one = can_be_read(from, node->dtype, &factor);
        ek_axis_map *axis_maps;
        EK_TRY(ek_local_axis_maps(lowering, vertex, input, &axis_maps));
        mapping.axis_maps = axis_maps;
        for (int i = 0; i < (is_one ? 1 : from->factor_count); i++) {
            made->factors[made->factor_count] = is_one ? factor : from->factors[i];
            EK_TRY(ek_map_window(lowering, &mapping, &made->factors[made->factor_count++]));
        }
        for (int index = from->rank; index < from->index_count; index++)
            made->extents[mapping.extra_begin++] = from->extents[index];
        if (!is_one && from->fusion)
            EK_TRY(take_scalars(lowering, from, made));
    }
    return EK_OK;
}

/* A sum of what is in memory, or of a product, is a product. Anything else ends a program. */
static ek_status lower_reduction(ek_lowering *lowering, const ek_vertex *vertex,
                                 ek_pending **value) {
    const ek_expr *const node = vertex->node;
    const ek_pending **const from = &ek_state_of(lowering, vertex->inputs[0])->value;
    if (node->code == EK_OP_ADD && ((*from)->factor_count > 0 || ek_is_a_factor(*from, NULL)))
        return lower_product(lowering, vertex, value);
    if ((*from)->factor_count > 0 && !ek_is_stored(*from))
        EK_TRY(ek_store(lowering, from, false));
    EK_TRY(ek_view_input(lowering, vertex, 0, value));
    ek_pending *const made = *value;
    if (!made->fusion) {
        EK_TAKE(lowering->arena, made->fusion, 1);
        ek_add_load(made->fusion, made->factors[0], made->rank);
        made->factor_count = 0;
    }
    ek_add_cast(made->fusion, made->fusion->program.length - 1, made->dtype, node->dtype);
    made->fusion->program.reduction = (uint8_t)node->code;
    made->dtype = node->dtype;
    made->rank = node->rank;
    return EK_OK;
}

static ek_status lower_void(ek_lowering *lowering, const ek_vertex *vertex, ek_pending **value) {
    const ek_expr *const node = vertex->node;
    if (node->code >= EK_OP_MINIMUM)
        return EK_FAIL(EK_ERROR_SHAPE, "an axis has extent 0, and so no least or greatest element");
    return ek_constant_value(
        lowering, vertex,
        node->code == EK_OP_MULTIPLY ? ek_one(ek_widened(node->dtype)) : (ek_value){{0, 0}}, value);
}

static ek_status lower_vertex(ek_lowering *lowering, const ek_vertex *vertex) {
    ek_state *const state = ek_state_of(lowering, vertex);
    ek_pending *made = NULL;
    ek_value number;
    if (ek_is_void(lowering, vertex))
        EK_TRY(lower_void(lowering, vertex, &made));
    else
        switch (vertex->node->kind) {
        case EK_NODE_ARRAY:
        case EK_NODE_PLACEHOLDER: return lower_leaf(lowering, vertex, &state->value);
        case EK_NODE_CONSTANT:
            if (state->uses > 0 && !state->needs_value)
                return EK_OK;
            EK_TRY(ek_number_of(lowering, vertex->node, &number));
            EK_TRY(ek_constant_value(lowering, vertex, number, &made));
            state->value = made;
            return EK_OK;
        case EK_NODE_VIEW: EK_TRY(ek_view_input(lowering, vertex, 0, &made)); break;
        case EK_NODE_RESHAPE: EK_TRY(ek_lower_reshape(lowering, vertex, &made)); break;
        case EK_NODE_MAP: EK_TRY(ek_fuse(lowering, vertex)); break;
        case EK_NODE_REDUCTION: EK_TRY(lower_reduction(lowering, vertex, &made)); break;
        case EK_NODE_PRODUCT: EK_TRY(lower_product(lowering, vertex, &made)); break;
        }
    const ek_pending *const value = state->value = made ? made : state->value;
    if (vertex->node->counts_negative_exponents)
        return ek_store_check(lowering, &state->value);
    const bool reduces = value && value->fusion && value->fusion->program.reduction;
    if (value && state->uses > (reduces ? 0 : 1) && !ek_is_a_factor(value, NULL))
        return ek_store(lowering, &state->value, false);
    return EK_OK;
}

/* Only the last step writes the output, so nothing is lost if an earlier one fails. */
static ek_status write_output(ek_lowering *lowering) {
    const ek_setting *const setting = lowering->setting;
    const ek_graph *const graph = setting->graph;
    const ek_pending *value = ek_state_of(lowering, graph->root)->value;
    ek_window output;
    EK_TRY(open_window(lowering, graph->root, EK_OUTPUT_SLOT, setting->output, setting->is_dry_run,
                       &output));
    ek_pending reordered = *value;
    if (setting->goes_aside || (is_foreign(lowering, setting->output) &&
                                (!ek_is_stored(value) || ek_has_packed_factor(value)))) {
        reordered.order = output.strides;
        value = &reordered;
        EK_TRY(ek_store(lowering, &value, false));
    }
    return ek_emit(lowering, value, output);
}

ek_status ek_lower(const ek_setting *setting, ek_arena *arena, ek_script *script) {
    const ek_vertex *const root = setting->graph->root;
    ek_lowering lowering = {.setting = setting,
                            .device = &setting->engine->device,
                            .arena = arena,
                            .builder = ek_begin_script(arena, script),
                            .next_choice = setting->choices};
    EK_TRY(ek_find_demand(&lowering));
    if (!ek_state_of(&lowering, root)->ranges)
        return EK_OK;
    for (const ek_vertex *vertex = setting->graph->first; vertex; vertex = vertex->next) {
        EK_TRY(ek_poll_after(setting->poll, STEPS_PER_VERTEX));
        if (ek_state_of(&lowering, vertex)->ranges)
            EK_TRY(lower_vertex(&lowering, vertex));
    }
    EK_TRY(write_output(&lowering));
    EK_TRY(ek_place_intermediates(&lowering.builder, setting->poll));
    return ek_finish_script(script, &(ek_finishing){lowering.device, lowering.device->threads,
                                                    setting->has_own_solutions, INT64_MAX, arena,
                                                    setting->poll});
}
