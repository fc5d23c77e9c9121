/* Whether elements share memory. Each question is a bounded knapsack problem: can steps along some
 * strides add up to a distance? That is NP-hard in general, but a depth-first search settles real
 * layouts in a few steps. If the search uses up its `patience`, the elements are taken to alias. */
#include "base/dtype.h"
#include "problem/problem.h"

enum { MAX_TERMS = 2 * EK_MAX_DIMENSIONS + 1 };

/* Any number of steps from 0 to `most` may be taken along each stride. Strides ascend. */
typedef struct {
    int count;
    int64_t strides[MAX_TERMS], most[MAX_TERMS];
    int64_t patience;
    int64_t solutions_wanted;
} knapsack;

static void add_term(knapsack *sack, int64_t stride, int64_t most) {
    int place = sack->count++;
    for (; place > 0 && sack->strides[place - 1] > stride; place--) {
        sack->strides[place] = sack->strides[place - 1];
        sack->most[place] = sack->most[place - 1];
    }
    sack->strides[place] = stride;
    sack->most[place] = most;
}

/* Searches the first `count` terms, which can add up to `reach` at most. Returns true once it has
 * found enough solutions, or has run out of patience. */
// NOLINTNEXTLINE(misc-no-recursion): one level for each term
static bool search(knapsack *sack, int count, int64_t reach, int64_t distance) {
    if (count == 0)
        return distance == 0 && --sack->solutions_wanted == 0;
    const int64_t stride = sack->strides[count - 1], most = sack->most[count - 1];
    const int64_t rest = reach - stride * most;
    for (int64_t steps = ek_divide_up(ek_max(distance - rest, 0), stride);
         steps <= ek_min(distance / stride, most); steps++)
        if (--sack->patience < 0 || search(sack, count - 1, rest, distance - steps * stride))
            return true;
    return false;
}

/* Two elements collide if steps along C's strides, each from 1 - extent to extent - 1, add up to 0.
 * Counted from the lowest, the steps go from 0 to 2 * (extent - 1) and must add up to half their
 * reach. An element paired with itself is always one solution, so a collision is a second. */
bool ek_problem_output_collides(const ek_problem *problem) {
    knapsack sack;
    sack.count = 0;
    for (int d = 0; d < ek_role_begin(problem, EK_K); d++)
        if (problem->dimensions[d].extent > 1)
            add_term(&sack, ek_abs(problem->dimensions[d].stride[EK_C]),
                     2 * (problem->dimensions[d].extent - 1));
    if (sack.count > 0 && sack.strides[0] == 0) /* only a routine can have such a dimension */
        return true;
    int64_t reach = 0;
    bool is_nested = true;
    for (int i = 0; i < sack.count; i++) {
        is_nested &= sack.strides[i] > reach / 2;
        reach += sack.strides[i] * sack.most[i];
    }
    sack.patience = 1 << 20;
    sack.solutions_wanted = 2;
    return !is_nested && search(&sack, sack.count, reach, reach / 2);
}

/* Terms with one stride become one, which is what makes blocks of the same array quick to settle.
 */
static void merge_terms(knapsack *sack) {
    int count = 1;
    for (int i = 1; i < sack->count; i++) {
        if (sack->strides[i] == sack->strides[count - 1]) {
            sack->most[count - 1] += sack->most[i];
        } else {
            sack->strides[count] = sack->strides[i];
            sack->most[count++] = sack->most[i];
        }
    }
    sack->count = count;
}

/* A byte of both operands lies some x above C's first byte and some y below the input's last, with
 * x + y = distance. Both x and y are sums of steps along the operand's strides and within an
 * element. */
bool ek_problem_overlaps(const ek_problem *problem, int input, int64_t distance) {
    const int operands[] = {input, EK_C};
    knapsack sack;
    sack.count = 0;
    int64_t within_elements = 0, reach = 0;
    for (int i = 0; i < 2; i++) {
        const int64_t size = ek_size_of(problem->dtype[operands[i]]);
        within_elements += size - 1;
        for (int d = 0; d < problem->rank; d++) {
            const int64_t stride = ek_abs(problem->dimensions[d].stride[operands[i]]) * size;
            if (stride != 0)
                add_term(&sack, stride, problem->dimensions[d].extent - 1);
            reach += stride * (problem->dimensions[d].extent - 1);
        }
    }
    add_term(&sack, 1, within_elements);
    merge_terms(&sack);
    sack.patience = ek_min(ek_problem_elements(problem, EK_C), 1 << 16); /* no dearer than a copy */
    sack.solutions_wanted = 1;
    return search(&sack, sack.count, reach + within_elements, distance);
}
