/* Cutting operands, and laying out the loops over their slices. */
#include "compile/tree/slices.h"

#include <string.h>

ek_status ek_cut_operand(const ek_slicing *slicing, ek_operand *operand) {
    ek_layout *const layout = &operand->layout;
    for (int number = 0; number < slicing->order->cut_count; number++) {
        const ek_cut cut = slicing->order->cuts[number];
        const int place = ek_layout_find(layout, cut.index);
        if (place == layout->rank)
            continue;
        if (!operand->cuts)
            EK_TAKE(slicing->tree->arena, operand->cut_strides, slicing->order->cut_count);
        operand->cuts |= UINT64_C(1) << number;
        operand->cut_strides[number] =
            layout->axes[place].stride * cut.width * ek_size_of(operand->dtype);
        if (cut.width == 1)
            memmove(&layout->axes[place], &layout->axes[place + 1],
                    (size_t)(--layout->rank - place) * sizeof *layout->axes);
    }
    return EK_OK;
}

ek_status ek_begin_slicing(ek_compiled_tree *tree, const ek_sliced_order *order,
                           ek_slicing *slicing) {
    const ek_network *const whole = tree->network;
    *slicing = (ek_slicing){tree, order, whole, whole->indices};
    if (order->cut_count == 0)
        return EK_OK;
    ek_network *slice;
    EK_TAKE(tree->arena, slice, 1);
    EK_TAKE(tree->arena, slicing->indices, whole->index_count);
    *slice = *whole;
    slice->indices = memcpy(slicing->indices, whole->indices,
                            (size_t)whole->index_count * sizeof *whole->indices);
    tree->network = slice;
    for (const ek_cut *cut = order->cuts; cut < order->cuts + order->cut_count; cut++)
        slice->indices[cut->index].extent = cut->width;
    for (int32_t input = 0; input < whole->inputs; input++)
        EK_TRY(ek_cut_operand(slicing, &tree->operands[input]));
    return ek_cut_operand(slicing, &tree->operands[ek_root_of(tree)]);
}

/* The number has a bit for each ragged cut in turn, which says to take its last range rather than
 * the others. So one with a bit too many is past the last loop. */
ek_status ek_begin_slice_loop(const ek_slicing *slicing, unsigned number, int32_t most_inputs,
                              ek_slice_loops *loops) {
    ek_arena *const arena = slicing->tree->arena;
    ek_loop_nest *nest;
    int64_t *extents;
    EK_TAKE(arena, nest, 1);
    EK_TAKE(arena, extents, loops->axis_count);
    *nest = (ek_loop_nest){
        .axis_count = loops->axis_count, .extents = extents, .turns = 1, .terms = 1, .threads = 1};
    for (int axis = 0; axis < loops->axis_count; axis++) {
        const ek_cut cut = slicing->order->cuts[loops->cuts[axis]];
        const int64_t extent = slicing->whole->indices[cut.index].extent, rest = extent % cut.width;
        const bool is_short = rest > 0 && number & 1;
        number >>= rest > 0;
        slicing->indices[cut.index].extent = is_short ? rest : cut.width;
        loops->firsts[axis] = is_short ? extent / cut.width : 0;
        extents[axis] = is_short ? 1 : extent / cut.width;
        nest->turns *= extents[axis];
        nest->terms *= axis < loops->term_axes ? extents[axis] : 1;
        nest->adds |= is_short && axis < loops->term_axes;
    }
    loops->nest = number == 0 ? nest : NULL;
    if (loops->nest) {
        EK_TAKE(arena, nest->inputs, most_inputs);
        EK_TAKE(arena, nest->body, 1);
    }
    return EK_OK;
}

ek_status ek_follow_loop(const ek_slicing *slicing, const ek_slice_loops *loops,
                         const int64_t *cut_strides, ek_buffer_ref *ref, const int64_t **strides) {
    int64_t *own = NULL;
    if (cut_strides)
        EK_TAKE(slicing->tree->arena, own, loops->axis_count);
    for (int axis = 0; own && axis < loops->axis_count; axis++) {
        own[axis] = cut_strides[loops->cuts[axis]];
        ref->offset += own[axis] * loops->firsts[axis];
    }
    *strides = own;
    return EK_OK;
}

ek_status ek_pass_into_loop(const ek_slicing *slicing, const ek_slice_loops *loops,
                            const int64_t *cut_strides, ek_buffer_ref ref, ek_buffer **slot) {
    ek_loop_input *const input = &loops->nest->inputs[loops->nest->input_count];
    input->ref = ref;
    EK_TRY(ek_follow_loop(slicing, loops, cut_strides, &input->ref, &input->strides));
    return ek_new_slot(slicing->tree->arena, loops->nest->input_count++, slot);
}
