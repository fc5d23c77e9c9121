/* What a canonical problem costs, and where its operands lie in memory. */
#include "base/dtype.h"
#include "problem/problem.h"

int64_t ek_problem_elements(const ek_problem *problem, int operand) {
    if (operand == EK_C ? problem->empty_output : operand >= problem->inputs)
        return 0;
    int64_t elements = 1;
    for (int d = 0; d < problem->rank; d++)
        if (problem->dimensions[d].stride[operand] != 0)
            elements *= problem->dimensions[d].extent;
    return elements;
}

int64_t ek_problem_flops(const ek_problem *problem) {
    int64_t flops = problem->inputs;
    for (int d = 0; d < problem->rank; d++)
        flops *= problem->dimensions[d].extent;
    return flops;
}

int64_t ek_problem_bytes(const ek_problem *problem) {
    int64_t total = 0;
    for (int operand = 0; operand < EK_OPERANDS; operand++) {
        const int passes = operand == EK_C && problem->beta_class != EK_BETA_ZERO ? 2 : 1;
        const int64_t bytes = ek_saturating_multiply(ek_problem_elements(problem, operand),
                                                     passes * ek_size_of(problem->dtype[operand]));
        if (!ek_checked_add(total, bytes, &total))
            return INT64_MAX;
    }
    return total;
}

static ek_span span_of(const ek_problem *problem, int operand) {
    int64_t first = problem->offset[operand], last = first;
    for (int d = 0; d < problem->rank; d++) {
        const ek_dimension *const dimension = &problem->dimensions[d];
        const int64_t length = dimension->stride[operand] * (dimension->extent - 1);
        first += ek_min(length, 0);
        last += ek_max(length, 0);
    }
    const int64_t size = ek_size_of(problem->dtype[operand]);
    return (ek_span){first * size, (last + 1) * size};
}

void ek_problem_spans(const ek_problem *problem, ek_span spans[EK_OPERANDS]) {
    for (int operand = 0; operand < EK_OPERANDS; operand++)
        spans[operand] = span_of(problem, operand);
}

int ek_problem_memory_order(const ek_problem *problem, int operand,
                            uint8_t order[EK_MAX_DIMENSIONS]) {
    int count = 0;
    for (int d = 0; d < problem->rank; d++) {
        const int64_t stride = ek_abs(problem->dimensions[d].stride[operand]);
        if (stride == 0)
            continue;
        int place = count++;
        for (; place > 0 && stride < ek_abs(problem->dimensions[order[place - 1]].stride[operand]);
             place--)
            order[place] = order[place - 1];
        order[place] = (uint8_t)d;
    }
    return count;
}

int64_t ek_problem_make_dense(ek_problem *problem, int operand) {
    uint8_t order[EK_MAX_DIMENSIONS];
    const int count = ek_problem_memory_order(problem, operand, order);
    int64_t elements = 1;
    for (int i = 0; i < count; i++) {
        problem->dimensions[order[i]].stride[operand] = elements;
        elements *= problem->dimensions[order[i]].extent;
    }
    problem->offset[operand] = 0;
    return elements;
}

/* A search for steps along C's dimensions, not all 0, that lead back to the same address. */
typedef struct {
    const ek_problem *problem;
    uint8_t order[EK_MAX_DIMENSIONS];
    int64_t reach[EK_MAX_DIMENSIONS + 1]; /* reach[i]: the farthest that the first i can go */
    int64_t patience;
} collision_search;

/* Whether the first `count` dimensions can cover `distance`. */
// NOLINTNEXTLINE(misc-no-recursion): one level for each dimension
static bool can_cover(collision_search *search, int count, int64_t distance, bool has_moved) {
    if (distance == 0 && has_moved)
        return true;
    if (count == 0)
        return false;
    const ek_dimension *const dimension = &search->problem->dimensions[search->order[count - 1]];
    const int64_t stride = dimension->stride[EK_C], slack = search->reach[count - 1];
    const int64_t first = ek_max((distance - slack) / stride, 1 - dimension->extent);
    const int64_t last = ek_min((distance + slack) / stride, dimension->extent - 1);
    for (int64_t steps = first; steps <= last && search->patience-- > 0; steps++)
        if (can_cover(search, count - 1, distance - steps * stride, has_moved || steps != 0))
            return true;
    return false;
}

bool ek_problem_output_collides(const ek_problem *problem) {
    collision_search search;
    search.problem = problem;
    search.patience = 1 << 20;
    search.reach[0] = 0;
    const int count = ek_problem_memory_order(problem, EK_C, search.order);
    bool nested = true;
    for (int i = 0; i < count; i++) {
        const ek_dimension *const dimension = &problem->dimensions[search.order[i]];
        nested &= dimension->stride[EK_C] > search.reach[i];
        search.reach[i + 1] = search.reach[i] + dimension->stride[EK_C] * (dimension->extent - 1);
    }
    return !nested && (can_cover(&search, count, 0, false) || search.patience < 0);
}
