/* A path names an operand by its position in a list, which changes with each step. A Fenwick tree
 * finds either from the other in logarithmic time. It has an entry for each operand that the list
 * has ever had, and counts those that it still has. */
#include "compile/order/path.h"

#include "compile/order/forest.h"
#include "compile/order/search.h"

typedef struct {
    int32_t *counts; /* counts[i] is of the i & -i entries that end with entry i - 1 */
    int32_t capacity, length;
} operand_list;

/* `change` is 1 as an entry joins the list, and -1 as it leaves. */
static void count_entry(operand_list *list, int32_t entry, int32_t change) {
    for (int32_t i = entry + 1; i <= list->capacity; i += i & -i)
        list->counts[i] += change;
    list->length += change;
}

static ek_status new_list(ek_arena *arena, int32_t inputs, int32_t steps, operand_list *list) {
    *list = (operand_list){.capacity = inputs + steps};
    EK_TAKE(arena, list->counts, list->capacity + 1);
    for (int32_t input = 0; input < inputs; input++)
        count_entry(list, input, 1);
    return EK_OK;
}

static int32_t position_of(const operand_list *list, int32_t entry) {
    int32_t position = 0;
    for (int32_t i = entry; i > 0; i -= i & -i)
        position += list->counts[i];
    return position;
}

static int32_t entry_at(const operand_list *list, int32_t position) {
    int32_t entry = 0;
    for (int32_t span = (int32_t)ek_power_below(list->capacity); span > 0; span /= 2)
        if (entry + span <= list->capacity && list->counts[entry + span] <= position) {
            entry += span;
            position -= list->counts[entry];
        }
    return entry;
}

ek_status ek_write_path(int32_t inputs, const ek_pair *pairs, ek_arena *arena,
                        ek_plan_step *steps) {
    operand_list list;
    EK_TRY(new_list(arena, inputs, inputs - 1, &list));
    for (int32_t i = 0; i < inputs - 1; i++) {
        steps[i].count = 2;
        for (int side = 0; side < 2; side++) {
            steps[i].operands[side] = pairs[i].operands[side];
            steps[i].positions[side] = position_of(&list, pairs[i].operands[side]);
        }
        count_entry(&list, pairs[i].operands[0], -1);
        count_entry(&list, pairs[i].operands[1], -1);
        count_entry(&list, inputs + i, 1);
    }
    return EK_OK;
}

typedef struct {
    ek_crew *crew;
    ek_forest forest;
    operand_list list;
    int32_t *nodes;    /* by entry: its root in the forest, or TAKEN */
    int32_t *entries;  /* of one step */
    int32_t *operands; /* their roots */
} follower;

enum { TAKEN = -1 };

static ek_status take_operands(follower *path, const ek_path_step *step, int number) {
    for (int i = 0; i < step->count; i++) {
        const int32_t position = step->positions[i];
        if (position < 0 || position >= path->list.length)
            return EK_FAIL(EK_ERROR_ARGUMENT,
                           "step %d of the path names position %d, but the operands left are at 0 "
                           "to %d",
                           number, position, path->list.length - 1);
        const int32_t entry = entry_at(&path->list, position);
        if (path->nodes[entry] == TAKEN)
            return EK_FAIL(EK_ERROR_ARGUMENT, "step %d of the path names position %d twice", number,
                           position);
        path->entries[i] = entry;
        path->operands[i] = path->nodes[entry];
        path->nodes[entry] = TAKEN;
    }
    for (int i = 0; i < step->count; i++)
        count_entry(&path->list, path->entries[i], -1);
    return EK_OK;
}

static ek_status join_operands(follower *path, int32_t count, int32_t *root) {
    const int32_t *const operands = path->operands;
    if (count <= 2) {
        *root = count == 1 ? operands[0] : ek_join(&path->forest, operands[0], operands[1]);
        return ek_check_in(path->forest.trial);
    }
    ek_arena *const arena = path->forest.trial->arena, before = *arena;
    ek_hypergraph part;
    ek_order order;
    EK_TAKE(arena, order.pairs, count);
    EK_TRY(ek_graph_of_roots(&path->forest, operands, count, arena, &part));
    EK_TRY(ek_search(path->crew, &part, (double)count / path->forest.graph->tensor_count, &order));
    *root = ek_follow(&path->forest, operands, count, order.pairs);
    ek_arena_rewind(arena, before);
    return EK_OK;
}

static ek_status follow(follower *path, ek_trial *trial, const ek_path_step *steps, int32_t length,
                        ek_order *order) {
    const int32_t inputs = trial->graph->tensor_count;
    EK_TRY(ek_plant_forest(trial, order, &path->forest));
    EK_TRY(new_list(trial->arena, inputs, length, &path->list));
    EK_TAKE(trial->arena, path->nodes, path->list.capacity);
    EK_TAKE(trial->arena, path->entries, inputs);
    EK_TAKE(trial->arena, path->operands, inputs);
    for (int32_t input = 0; input < inputs; input++)
        path->nodes[input] = input;
    for (int i = 0; i < length; i++) {
        EK_TRY(take_operands(path, &steps[i], i));
        EK_TRY(join_operands(path, steps[i].count, &path->nodes[inputs + i]));
        count_entry(&path->list, inputs + i, 1);
    }
    if (path->list.length > 1)
        return EK_FAIL(EK_ERROR_ARGUMENT, "the path leaves %d operands, and must leave one",
                       path->list.length);
    return EK_OK;
}

ek_status ek_follow_path(ek_crew *crew, const ek_hypergraph *graph, const ek_path_step *path,
                         int32_t length, ek_order *order) {
    ek_arena arena = {0};
    ek_trial trial = ek_own_trial(crew, graph, &arena);
    const ek_status status = follow(&(follower){.crew = crew}, &trial, path, length, order);
    ek_arena_free(&arena);
    return status;
}
