/* The intermediates' layouts, chosen from the output backwards for the step that reads each.
 *
 * An intermediate's indices are grouped by their role in that step. Those that the step keeps lie
 * in the order that its result has them, and those that it sums in the order that the other operand
 * has them. So they fold, and the step is as near to a plain matrix product as it can be. */
#include "compile/tree/tree.h"

/* The index with the smallest stride, or -1 for a scalar. */
static int32_t innermost_index(const ek_layout *layout) {
    int best = 0;
    for (int i = 1; i < layout->rank; i++)
        if (ek_abs(layout->axes[i].stride) < ek_abs(layout->axes[best].stride))
            best = i;
    return layout->rank > 0 ? layout->axes[best].index : -1;
}

/* The groups, innermost first. Vectors run along the result's innermost index, so an operand that
 * has that index puts its group first. */
typedef enum { LEADING, SUMMED, FREE, BATCH } group;

typedef struct {
    int32_t index;
    group group;
    int64_t precedent; /* its stride in the tensor whose order is to be followed */
} axis_rank;

static axis_rank rank_axis(int32_t index, const ek_layout *other, const ek_layout *result) {
    if (!ek_has_index(result, index))
        return (axis_rank){index, SUMMED, ek_abs(ek_stride_along(other, index))};
    return (axis_rank){index, ek_has_index(other, index) ? BATCH : FREE,
                       ek_abs(ek_stride_along(result, index))};
}

static bool lies_outside(axis_rank a, axis_rank b) {
    return a.group != b.group ? a.group > b.group : a.precedent > b.precedent;
}

/* `other` may have no strides yet, and then follows this one when its turn comes. */
static void lay_out(const ek_network *network, ek_layout *layout, const ek_layout *other,
                    const ek_layout *result) {
    const int32_t innermost = innermost_index(result);
    const group leader =
        ek_has_index(layout, innermost) ? rank_axis(innermost, other, result).group : SUMMED;
    axis_rank axes[EK_MAX_RANK];
    const int rank = layout->rank;
    for (int i = 0; i < rank; i++) {
        axis_rank axis = rank_axis(layout->axes[i].index, other, result);
        axis.group = axis.group == leader ? LEADING : axis.group;
        int place = i;
        for (; place > 0 && lies_outside(axis, axes[place - 1]); place--)
            axes[place] = axes[place - 1];
        axes[place] = axis;
    }
    int64_t stride = 1;
    for (int i = rank; i-- > 0;) {
        layout->axes[i].index = axes[i].index;
        layout->axes[i].stride = stride;
        stride *= network->indices[axes[i].index].extent;
    }
}

void ek_lay_out_intermediates(ek_compiled_tree *tree) {
    ek_operand *const operands = tree->operands;
    for (int32_t number = ek_root_of(tree) - 1; number >= tree->network->inputs; number--) {
        const ek_operand *const consumer = &operands[operands[number].consumer];
        const int32_t other = consumer->sources[consumer->sources[0] == number];
        lay_out(tree->network, &operands[number].layout, &operands[other].layout,
                &consumer->layout);
    }
}
