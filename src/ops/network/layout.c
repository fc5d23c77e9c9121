/* The intermediates' layouts, chosen from the output backwards for the step that reads each.
 *
 * An intermediate's indices are grouped by their role in that step. Those that the step keeps lie
 * in the order that its result has them, and those that it sums in the order that the other operand
 * has them. So they fold, and the step is as near to a plain matrix product as it can be. */
#include "ops/network/schedule.h"

#include "problem/layout.h"

int ek_layout_find(const ek_layout *layout, int32_t index) {
    int place = 0;
    while (place < layout->rank && layout->indices[place] != index)
        place++;
    return place;
}

int64_t ek_stride_along(const ek_layout *layout, int32_t index) {
    const int place = ek_layout_find(layout, index);
    return place < layout->rank ? layout->strides[place] : 0;
}

/* The layout of one of the caller's tensors. A diagonal's strides add up. */
static ek_status read_layout(const ek_network_tensor *tensor, const ek_view *view, int operand,
                             ek_layout *layout) {
    int64_t strides[EK_MAX_RANK];
    EK_TRY(ek_read_strides(view, operand, strides));
    *layout = (ek_layout){0};
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (view->shape[axis] == 1)
            continue;
        const int place = ek_layout_find(layout, tensor->indices[axis]);
        layout->rank += place == layout->rank;
        layout->indices[place] = tensor->indices[axis];
        layout->strides[place] += strides[axis];
    }
    return EK_OK;
}

/* The index with the smallest stride, or -1 for a scalar. */
static int32_t innermost_index(const ek_layout *layout) {
    int best = 0;
    for (int i = 1; i < layout->rank; i++)
        if (ek_abs(layout->strides[i]) < ek_abs(layout->strides[best]))
            best = i;
    return layout->rank > 0 ? layout->indices[best] : -1;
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
    if (ek_layout_find(result, index) == result->rank)
        return (axis_rank){index, SUMMED, ek_abs(ek_stride_along(other, index))};
    return (axis_rank){index, ek_layout_find(other, index) < other->rank ? BATCH : FREE,
                       ek_abs(ek_stride_along(result, index))};
}

static bool lies_outside(axis_rank a, axis_rank b) {
    return a.group != b.group ? a.group > b.group : a.precedent > b.precedent;
}

/* `other` may have no strides yet, and then follows this one when its turn comes. */
static void lay_out(const ek_network *network, ek_layout *layout, const ek_layout *other,
                    const ek_layout *result) {
    const int32_t innermost = innermost_index(result);
    const group leader = ek_layout_find(layout, innermost) < layout->rank
                             ? rank_axis(innermost, other, result).group
                             : SUMMED;
    axis_rank axes[EK_MAX_RANK];
    const int rank = layout->rank;
    for (int i = 0; i < rank; i++) {
        axis_rank axis = rank_axis(layout->indices[i], other, result);
        axis.group = axis.group == leader ? LEADING : axis.group;
        int place = i;
        for (; place > 0 && lies_outside(axis, axes[place - 1]); place--)
            axes[place] = axes[place - 1];
        axes[place] = axis;
    }
    int64_t stride = 1;
    for (int i = rank; i-- > 0;) {
        layout->indices[i] = axes[i].index;
        layout->strides[i] = stride;
        stride *= network->indices[axes[i].index].extent;
    }
}

ek_status ek_schedule_lay_out(ek_tree_schedule *schedule, const ek_view *output) {
    const ek_network *const network = schedule->network;
    ek_operand *const operands = schedule->operands;
    for (int input = 0; input < network->inputs; input++)
        EK_TRY(read_layout(&network->tensors[input], &network->views[input], ek_input(input),
                           &operands[input].layout));
    EK_TRY(read_layout(&network->tensors[network->inputs], output, EK_C,
                       &operands[schedule->count - 1].layout));

    for (int32_t number = schedule->count - 2; number >= network->inputs; number--) {
        const ek_operand *const consumer = &operands[operands[number].consumer];
        const int32_t other = consumer->operands[consumer->operands[0] == number];
        lay_out(network, &operands[number].layout, &operands[other].layout, &consumer->layout);
    }
    return EK_OK;
}
