/* From pairs to steps, and a place in one block of memory for each intermediate. */
#include "ops/network/schedule.h"

#include "base/os/memory.h"
#include "compile/order/tree.h"

#include <math.h>
#include <stdlib.h>

/* No machine has this much, and sums of a few such sizes cannot overflow. */
#define MAX_BYTES (INT64_C(1) << 57)

/* Adds a step whose result has the legs of `node`. */
static ek_status add_step(ek_tree_schedule *schedule, const ek_node *node, int count,
                          const int32_t *operands) {
    const ek_network *const network = schedule->network;
    const int32_t number = schedule->count++;
    ek_operand *const result = &schedule->operands[number];
    *result = (ek_operand){.operand_count = count, .operands = {operands[0], operands[count - 1]}};
    for (int i = 0; i < count; i++)
        schedule->operands[operands[i]].consumer = number;
    if (network->empty || node->leaves == network->inputs)
        return EK_OK;

    if (node->size * (double)ek_size_of(schedule->dtype) > (double)MAX_BYTES)
        return EK_FAIL(EK_ERROR_OVERFLOW,
                       "the order has an intermediate of %.3g elements, which is larger than any "
                       "memory",
                       node->size);
    result->bytes = ek_size_of(schedule->dtype);
    result->layout.rank = node->leg_count;
    for (int i = 0; i < node->leg_count; i++) {
        result->layout.indices[i] = node->legs[i].index;
        result->bytes *= network->indices[node->legs[i].index].extent;
    }
    return EK_OK;
}

/* The product of the extents that an input alone holds. */
static double own_sums(const ek_network *network, int input) {
    const ek_network_tensor *const tensor = &network->tensors[input];
    double terms = 1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        const ek_network_index *const index = &network->indices[tensor->indices[axis]];
        if (tensor->held >> axis & 1 && index->holders == 1)
            terms *= (double)index->extent;
    }
    return terms;
}

/* `numbers` has the operand that each of the tree's nodes has become. */
static ek_status add_steps(ek_tree_schedule *schedule, ek_tree *tree, const ek_pair *pairs,
                           bool sums_first, int32_t *numbers) {
    const int inputs = schedule->count = schedule->network->inputs;
    for (const ek_pair *pair = pairs; pair < pairs + inputs - 1; pair++) {
        const int32_t joined = ek_tree_add(tree, pair->operands[0], pair->operands[1]);
        const double flops = 2 * tree->nodes[joined].products;
        int32_t operands[2];
        for (int side = 0; side < 2; side++) {
            const int32_t node = pair->operands[side];
            const double terms = node < inputs && sums_first ? own_sums(tree->network, node) : 1;
            operands[side] = node < inputs ? node : numbers[node];
            if (terms * tree->nodes[node].size + flops < terms * flops) {
                EK_TRY(add_step(schedule, &tree->nodes[node], 1, &node));
                operands[side] = schedule->count - 1;
            }
        }
        EK_TRY(add_step(schedule, &tree->nodes[joined], 2, operands));
        numbers[joined] = schedule->count - 1;
    }
    return EK_OK;
}

static int largest_first(const void *left, const void *right) {
    const ek_operand *const a = *(ek_operand *const *)left, *const b = *(ek_operand *const *)right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes) : (a > b) - (a < b);
}

/* Large ones end on a cache line and are placed first, so they all begin on one too. */
static int64_t padded_bytes(const ek_operand *operand) {
    return operand->bytes < EK_PAGE ? operand->bytes : ek_round_up(operand->bytes, EK_CACHE_LINE);
}

/* An intermediate exists from its own step to its consumer's. */
static bool coexist(const ek_tree_schedule *schedule, const ek_operand *a, const ek_operand *b) {
    return a - schedule->operands <= b->consumer && b - schedule->operands <= a->consumer;
}

/* Gives each intermediate, largest first, the lowest offset that is free for as long as it exists.
 * The list is sorted by offset as far as it has been placed. */
static ek_status place_intermediates(ek_tree_schedule *schedule, ek_operand **list) {
    const int count = schedule->count - schedule->network->inputs - 1;
    for (int i = 0; i < count; i++)
        list[i] = &schedule->operands[schedule->network->inputs + i];
    qsort(list, (size_t)count, sizeof(ek_operand *), largest_first);

    schedule->bytes = 0;
    for (int placed = 0; placed < count; placed++) {
        EK_TRY(ek_poll_after(schedule->poll, placed));
        ek_operand *const next = list[placed];
        for (int i = 0; i < placed && list[i]->offset < next->offset + padded_bytes(next); i++)
            if (coexist(schedule, next, list[i]))
                next->offset = ek_max(next->offset, list[i]->offset + padded_bytes(list[i]));
        int place = placed;
        for (; place > 0 && list[place - 1]->offset > next->offset; place--)
            list[place] = list[place - 1];
        list[place] = next;
        schedule->bytes = ek_max(schedule->bytes, next->offset + next->bytes);
        if (schedule->bytes > MAX_BYTES)
            return EK_FAIL(EK_ERROR_OVERFLOW, "the intermediates are larger than any memory");
    }
    return EK_OK;
}

ek_status ek_schedule_pairs(ek_tree_schedule *schedule, const ek_pair *pairs, bool sums_first) {
    const size_t nodes = 2 * (size_t)schedule->network->inputs;
    int32_t *const numbers = calloc(nodes, sizeof *numbers);
    ek_operand **const list = calloc(nodes, sizeof(ek_operand *));
    ek_tree tree;
    ek_status status = ek_tree_create(schedule->network, INFINITY, &tree);
    if (status == EK_OK)
        status = numbers && list ? add_steps(schedule, &tree, pairs, sums_first, numbers)
                                 : EK_OUT_OF_MEMORY("a schedule");
    if (status == EK_OK)
        status = place_intermediates(schedule, list);
    ek_tree_free(&tree);
    free(numbers);
    free(list);
    return status;
}
