/* Ordering dimensions into walks. */
#include "backend/gpu/walk.h"

ek_dimension_set ek_dimensions_of(const ek_problem *problem, ek_role first, ek_role last) {
    return ek_dimension_bit(problem->role_end[last]) -
           ek_dimension_bit(ek_role_begin(problem, first));
}

int ek_innermost_of(const ek_problem *problem, ek_dimension_set set, int operand) {
    uint8_t order[EK_MAX_DIMENSIONS];
    const int count = ek_problem_memory_order(problem, operand, order);
    for (int i = 0; i < count; i++)
        if (set & ek_dimension_bit(order[i]))
            return order[i];
    return -1;
}

bool ek_is_contiguous_along(const ek_problem *problem, ek_dimension_set set, int operand) {
    return set & ek_dimension_bit(ek_innermost_of(problem, ~(ek_dimension_set)0, operand));
}

/* A walk that is being made, and what it has yet to cover. */
typedef struct {
    ek_gpu_arguments *arguments;
    ek_gpu_walk *walk;
    ek_problem rest; /* a split leaves the outer half in the dimension's place */
    ek_dimension_set left;
    int split;
    int64_t split_weight;
} walker;

static void begin(walker *w, ek_gpu_arguments *arguments, int walk, const ek_problem *problem,
                  ek_dimension_set dimensions) {
    *w = (walker){arguments, &arguments->walks[walk], *problem, dimensions, .split = -1};
    *w->walk = (ek_gpu_walk){.length = 1, .limit = 1, .first = arguments->rank, .pieces = 1};
}

/* The next in an operand's memory; after those that it moves along, any. */
static int next_for(const walker *w, int operand) {
    const int innermost = ek_innermost_of(&w->rest, w->left, operand);
    return innermost >= 0 ? innermost : __builtin_ctzll(w->left);
}

/* The first `extent` steps along a dimension. If that is not all of it, the rest stays. */
static ek_gpu_axis take(walker *w, int d, int64_t extent) {
    ek_dimension *const dimension = &w->rest.dimensions[d];
    ek_gpu_axis axis = {extent,
                        {dimension->stride[EK_A], dimension->stride[EK_B], dimension->stride[EK_C]},
                        d == w->split ? w->split_weight : 0};
    if (extent == dimension->extent) {
        w->left &= ~ek_dimension_bit(d);
        return axis;
    }
    axis.weight = 1;
    w->split = d;
    w->split_weight = extent;
    w->walk->limit = dimension->extent;
    dimension->extent = ek_divide_up(dimension->extent, extent);
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        dimension->stride[operand] *= extent;
    return axis;
}

static void append(walker *w, ek_gpu_axis axis) {
    w->arguments->axes[w->arguments->rank++] = axis;
    w->walk->rank++;
    w->walk->length *= axis.extent;
}

static void finish(walker *w, int operand) {
    while (w->left) {
        const int d = next_for(w, operand);
        append(w, take(w, d, w->rest.dimensions[d].extent));
    }
}

/* From `least` to twice that, the length that overshoots an extent by the least. */
static int64_t choose_split(int64_t extent, int64_t least) {
    int64_t best = least;
    for (int64_t length = least + 1; length <= 2 * least; length++)
        if (ek_round_up(extent, length) < ek_round_up(extent, best))
            best = length;
    return best;
}

void ek_add_walk(ek_gpu_arguments *arguments, int walk, const ek_problem *problem,
                 ek_walk_order order) {
    walker w;
    begin(&w, arguments, walk, problem, order.dimensions);
    const ek_dimension_set wanted =
        ek_dimension_bit(ek_innermost_of(problem, order.dimensions, order.second));
    while (w.left && w.split < 0 && w.walk->length < order.run) {
        const int d = next_for(&w, order.first);
        const int64_t extent = w.rest.dimensions[d].extent;
        const int64_t enough = ek_divide_up(order.run, w.walk->length);
        const bool is_in_the_way = wanted & w.left & ~ek_dimension_bit(d) && extent > 2 * enough;
        append(&w, take(&w, d, is_in_the_way ? choose_split(extent, enough) : extent));
    }
    finish(&w, order.second);
}

void ek_add_runs(ek_gpu_arguments *arguments, const ek_problem *problem, int operand,
                 int64_t longest) {
    walker w;
    begin(&w, arguments, EK_WALK_SUM, problem, ek_dimensions_of(problem, EK_K, EK_K));
    const int d = next_for(&w, operand);
    w.walk->limit = problem->dimensions[d].extent;
    arguments->run = take(&w, d, ek_min(problem->dimensions[d].extent, longest));
    finish(&w, operand);
}
