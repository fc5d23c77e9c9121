/* The intermediates' layouts, chosen from the output backwards for the step that reads each.
 *
 * An intermediate's indices are grouped by their role in that step. Those that the step keeps lie
 * in the order that its result has them, and those that it sums in the order that the other operand
 * has them. So they fold, and the step is as near to a plain matrix product as it can be.
 *
 * Where the extents are as small as a qubit's, that is not enough for the CPU. The innermost axes
 * must together fill a vector in the step that writes them too, and the summed ones must not lie a
 * large power of two apart, where they would meet in one set of the cache. So the layout becomes
 *
 *     the other axes | those that the reader sums | a run of a vector or so, all from one source
 *
 * which made ten drawn networks 1.2 times as fast on Zen 3. */
#include "compile/tree/tree.h"

/* A smaller intermediate stays in L1, where its layout matters little. */
enum { LEAST_ELEMENTS_TO_MEND = 1024 };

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
    bool is_summed;
} axis_rank;

static axis_rank rank_axis(int32_t index, const ek_layout *other, const ek_layout *result) {
    if (!ek_has_index(result, index))
        return (axis_rank){index, SUMMED, ek_abs(ek_stride_along(other, index)), true};
    return (axis_rank){index, ek_has_index(other, index) ? BATCH : FREE,
                       ek_abs(ek_stride_along(result, index)), false};
}

static bool lies_outside(axis_rank a, axis_rank b) {
    return a.group != b.group ? a.group > b.group : a.precedent > b.precedent;
}

static double elements_of(const ek_compiled_tree *tree, int32_t number) {
    const ek_layout *const layout = &tree->operands[number].layout;
    double elements = 1;
    for (int i = 0; i < layout->rank; i++)
        elements *= (double)tree->network->indices[layout->axes[i].index].extent;
    return elements;
}

/* Which of an intermediate's sources have an index, a bit for each. */
static int origin_of(const ek_compiled_tree *tree, int32_t number, int32_t index) {
    const int32_t *const sources = tree->operands[number].sources;
    return ek_has_index(&tree->operands[sources[0]].layout, index) |
           ek_has_index(&tree->operands[sources[1]].layout, index) << 1;
}

/* For how many steps back an index has come from the larger source. */
static int age_of(const ek_compiled_tree *tree, int32_t number, int32_t index) {
    enum { MOST_AGE = 8 };
    int age = 0;
    for (; age < MOST_AGE && number >= tree->network->inputs; age++) {
        const int32_t *const sources = tree->operands[number].sources;
        number = sources[elements_of(tree, sources[1]) > elements_of(tree, sources[0])];
        if (!ek_has_index(&tree->operands[number].layout, index))
            break;
    }
    return age;
}

/* The axes of an intermediate, outermost first. */
typedef struct {
    const ek_compiled_tree *tree;
    int32_t number;
    int rank;
    axis_rank axes[EK_MAX_RANK];
} draft;

static int64_t extent_at(const draft *layout, int place) {
    return layout->tree->network->indices[layout->axes[place].index].extent;
}

static int origin_at(const draft *layout, int place) {
    return origin_of(layout->tree, layout->number, layout->axes[place].index);
}

static void move_inwards(draft *layout, int from, int to) {
    const axis_rank moved = layout->axes[from];
    for (int place = from; place < to; place++)
        layout->axes[place] = layout->axes[place + 1];
    layout->axes[to] = moved;
}

/* Makes the innermost axes come from one source, unless half a run of them do. The oldest serve, so
 * that the steps before can keep them innermost too. */
static void mend_run(draft *layout, int64_t wanted) {
    int64_t run = 1, supply[4] = {1, 1, 1, 1}; /* by origin */
    for (int place = layout->rank - 1;
         place >= 0 && origin_at(layout, place) == origin_at(layout, layout->rank - 1); place--)
        run *= extent_at(layout, place);
    for (int place = 0; place < layout->rank; place++)
        supply[origin_at(layout, place)] *= extent_at(layout, place);
    const int origin = supply[2] > supply[1] ? 2 : 1;
    if (2 * run >= wanted || 2 * supply[origin] < wanted)
        return;
    run = 1;
    for (int end = layout->rank - 1; run < ek_min(wanted, supply[origin]);
         run *= extent_at(layout, end--)) {
        int oldest = end, most = -1;
        for (int place = end; place >= 0; place--) {
            const int age = origin_at(layout, place) == origin
                                ? age_of(layout->tree, layout->number, layout->axes[place].index)
                                : -1;
            if (age > most)
                most = age, oldest = place;
        }
        move_inwards(layout, oldest, end);
    }
}

/* A long innermost axis is better off folding with the others of its group. */
static void gather_summed(draft *layout, int64_t wanted) {
    int end = layout->rank;
    int64_t run = 1;
    while (end > 0 && run < wanted)
        run *= extent_at(layout, --end);
    for (int place = end - 1; place >= 0 && run <= 4 * wanted; place--)
        if (layout->axes[place].is_summed)
            move_inwards(layout, place, --end);
}

/* The consumer's other source may have no strides yet, and then follows this one when its turn
 * comes. */
static void lay_out(const ek_compiled_tree *tree, int32_t number) {
    ek_layout *const layout = &tree->operands[number].layout;
    const ek_operand *const consumer = &tree->operands[tree->operands[number].consumer];
    const ek_layout *const other =
        &tree->operands[consumer->sources[consumer->sources[0] == number]].layout;
    const ek_layout *const result = &consumer->layout;
    const int32_t innermost = innermost_index(result);
    const group leader =
        ek_has_index(layout, innermost) ? rank_axis(innermost, other, result).group : SUMMED;
    const int rank = layout->rank;
    draft own;
    axis_rank *const axes = own.axes;
    for (int i = 0; i < rank; i++) {
        axis_rank axis = rank_axis(layout->axes[i].index, other, result);
        axis.group = axis.group == leader ? LEADING : axis.group;
        int place = i;
        for (; place > 0 && lies_outside(axis, axes[place - 1]); place--)
            axes[place] = axes[place - 1];
        axes[place] = axis;
    }
    if (tree->is_for_host && rank > 2 && elements_of(tree, number) >= LEAST_ELEMENTS_TO_MEND) {
        const int64_t run = ek_max(EK_CACHE_LINE / ek_size_of(tree->dtype), 8);
        own.tree = tree, own.number = number, own.rank = rank;
        mend_run(&own, run);
        gather_summed(&own, run);
    }
    int64_t stride = 1;
    for (int i = rank; i-- > 0;) {
        layout->axes[i].index = axes[i].index;
        layout->axes[i].stride = stride;
        stride *= tree->network->indices[axes[i].index].extent;
    }
}

void ek_lay_out_intermediates(ek_compiled_tree *tree) {
    for (int32_t number = ek_root_of(tree) - 1; number >= tree->network->inputs; number--)
        lay_out(tree, number);
}

ek_status ek_lay_out_densely(const ek_compiled_tree *tree, const ek_layout *model, ek_layout *dense,
                             int64_t *elements) {
    const ek_network_index *const indices = tree->network->indices;
    dense->rank = model->rank;
    EK_TAKE(tree->arena, dense->axes, model->rank);
    *elements = 1;
    for (int i = 0; i < model->rank; i++) {
        const ek_layout_axis axis = model->axes[i];
        dense->axes[i] = (ek_layout_axis){axis.index, 1};
        for (int j = 0; j < model->rank; j++)
            if (ek_abs(model->axes[j].stride) < ek_abs(axis.stride) ||
                (ek_abs(model->axes[j].stride) == ek_abs(axis.stride) && j > i))
                dense->axes[i].stride *= indices[model->axes[j].index].extent;
        *elements *= indices[axis.index].extent;
    }
    return EK_OK;
}
