/* From pairs to intermediates and problems. */
#include "compile/tree/tree.h"

/* No machine has this much. */
#define MAX_BYTES 0x1p57

static void insert_ascending(ek_layout *layout, int32_t index) {
    int place = layout->rank++;
    for (; place > 0 && layout->axes[place - 1].index > index; place--)
        layout->axes[place] = layout->axes[place - 1];
    layout->axes[place] = (ek_layout_axis){index, 0};
}

/* A result has those indices of its sources that some other tensor has too, and the rest are
 * summed. `holders` counts the tensors that have each index, and is kept up to date. */
static ek_status find_indices(const ek_compiled_tree *tree, int32_t *holders, ek_operand *result) {
    const ek_layout *const a = &tree->operands[result->sources[0]].layout;
    const ek_layout *const b = &tree->operands[result->sources[1]].layout;
    result->layout.rank = 0;
    EK_TAKE(tree->arena, result->layout.axes, a->rank + b->rank);
    for (int i = 0; i < a->rank + b->rank && !tree->network->empty; i++) {
        const int32_t index = (i < a->rank ? a->axes[i] : b->axes[i - a->rank]).index;
        if (i >= a->rank && ek_has_index(a, index))
            continue;
        holders[index] -= i < a->rank && ek_has_index(b, index) ? 2 : 1;
        if (holders[index] > 0) {
            holders[index]++;
            insert_ascending(&result->layout, index);
        }
    }
    return EK_OK;
}

static ek_status give_buffer(const ek_compiled_tree *tree, ek_operand *result) {
    const int64_t size = ek_size_of(tree->dtype);
    double elements = !tree->network->empty;
    int64_t bytes = tree->network->empty ? 0 : size;
    for (int i = 0; i < result->layout.rank; i++) {
        const int64_t extent = tree->network->indices[result->layout.axes[i].index].extent;
        elements *= (double)extent;
        bytes = ek_saturating_multiply(bytes, extent);
    }
    if (elements * (double)size >= MAX_BYTES)
        return EK_FAIL(EK_ERROR_OVERFLOW,
                       "the order has an intermediate of %.3g elements, which is larger than any "
                       "memory",
                       elements);
    result->dtype = tree->dtype;
    return ek_new_intermediate(tree->arena, bytes, ek_alignment_for(bytes, tree->dtype),
                               &result->ref.buffer);
}

ek_status ek_compile_tree(ek_compiled_tree *tree, const ek_pair *pairs) {
    const int32_t inputs = tree->network->inputs, root = ek_root_of(tree);
    ek_operand *const operands = tree->operands;
    int32_t *holders;
    EK_TAKE(tree->arena, holders, tree->network->index_count);
    for (int32_t tensor = 0; tensor <= inputs; tensor++) {
        const ek_layout *const layout = &operands[tensor < inputs ? tensor : root].layout;
        for (int i = 0; i < layout->rank; i++)
            holders[layout->axes[i].index]++;
    }
    for (int32_t number = inputs; number <= root; number++) {
        for (int side = 0; side < 2; side++) {
            operands[number].sources[side] = pairs[number - inputs].operands[side];
            operands[operands[number].sources[side]].consumer = number;
        }
        if (number < root) {
            EK_TRY(find_indices(tree, holders, &operands[number]));
            EK_TRY(give_buffer(tree, &operands[number]));
        }
    }
    ek_lay_out_intermediates(tree);
    return EK_OK;
}

static void list_dimensions(const ek_network_index *indices, const ek_layout *a, const ek_layout *b,
                            const ek_layout *c, ek_problem *problem) {
    for (const ek_layout_axis *axis = c->axes; axis < c->axes + c->rank; axis++)
        ek_problem_add(problem, indices[axis->index].extent, ek_stride_along(a, axis->index),
                       ek_stride_along(b, axis->index), axis->stride);
    for (const ek_layout_axis *axis = a->axes; axis < a->axes + a->rank; axis++)
        if (!ek_has_index(c, axis->index))
            ek_problem_add_sum(problem, indices[axis->index].extent, axis->stride,
                               ek_stride_along(b, axis->index));
    for (const ek_layout_axis *axis = b->axes; axis < b->axes + b->rank; axis++)
        if (!ek_has_index(c, axis->index) && !ek_has_index(a, axis->index))
            ek_problem_add_sum(problem, indices[axis->index].extent, 0, axis->stride);
}

ek_status ek_problem_of_operands(const ek_compiled_tree *tree, const ek_operand *a,
                                 const ek_operand *b, const ek_operand *c, ek_problem **made) {
    const ek_layout none = {0};
    EK_TAKE(tree->arena, *made, 1);
    ek_problem *const problem = *made;
    ek_problem_begin(problem, b ? 2 : 1);
    list_dimensions(tree->network->indices, a ? &a->layout : &none, b ? &b->layout : &none,
                    &c->layout, problem);
    problem->dtype[EK_A] = (uint8_t)(a ? a->dtype : tree->accumulator);
    problem->dtype[EK_B] = b ? (uint8_t)b->dtype : problem->dtype[EK_A];
    problem->dtype[EK_C] = (uint8_t)c->dtype;
    problem->accumulator = (uint8_t)tree->accumulator;
    problem->conjugate[EK_A] = a && a->is_conjugated;
    problem->conjugate[EK_B] = b && b->is_conjugated;
    /* With nothing to multiply, a step scales the caller's output, or else does nothing. */
    problem->empty_sum |= !a || tree->network->empty;
    problem->empty_output |= tree->network->empty && c->consumer != 0;
    const ek_status status = ek_problem_canonicalize(problem);
    ek_arena_trim(tree->arena, problem, ek_problem_size(problem));
    return status;
}

ek_status ek_problem_of_pair(const ek_compiled_tree *tree, int32_t result, ek_problem **made) {
    const ek_operand *const c = &tree->operands[result];
    const ek_status status = ek_problem_of_operands(tree, &tree->operands[c->sources[0]],
                                                    &tree->operands[c->sources[1]], c, made);
    return status == EK_ERROR_OVERFLOW ? EK_FAIL(status, "step %d of the order: %s",
                                                 result - tree->network->inputs, ek_last_error())
                                       : status;
}
