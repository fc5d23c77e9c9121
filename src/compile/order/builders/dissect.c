/* Nested dissection: cut the network in two across few indices, order each part in the same way,
 * and join the two. How unequal the parts may be is drawn, since no one balance suits all networks.
 */
#include "compile/order/builders/bisect.h"
#include "compile/order/forest.h"

typedef struct {
    ek_forest forest;
    double least_share; /* of the tensors, that a part must have */
} dissection;

/* Cuts in memory of its own, which is then free for the next cut. */
static ek_status cut(dissection *search, const ek_hypergraph *part, uint8_t *sides) {
    ek_trial *const trial = search->forest.trial;
    const ek_arena before = *trial->arena;
    const ek_status status = ek_bisect(trial, part, search->least_share, sides);
    ek_arena_rewind(trial->arena, before);
    return status;
}

/* Joins the tensors of a part, which are `tensors` in the whole, and gives their root. */
static ek_status dissect(dissection *search, const ek_hypergraph *part, const int32_t *tensors,
                         int32_t *root) {
    ek_forest *const forest = &search->forest;
    ek_trial *const trial = forest->trial;
    const int32_t count = part->tensor_count;
    if (count <= 2) {
        *root = count == 1 ? tensors[0] : ek_join(forest, tensors[0], tensors[1]);
        return EK_OK;
    }
    uint8_t *sides;
    int32_t *numbers, *members, roots[2];
    ek_hypergraph *half;
    EK_TAKE(trial->arena, sides, count);
    EK_TAKE(trial->arena, numbers, count);
    EK_TAKE(trial->arena, members, count);
    EK_TAKE(trial->arena, half, 1);
    EK_TRY(cut(search, part, sides));
    for (int side = 0; side < 2; side++) {
        const ek_arena before = *trial->arena;
        int32_t member_count = 0;
        for (int32_t i = 0; i < count; i++) {
            numbers[i] = sides[i] == side ? member_count : -1;
            members[member_count] = tensors[i];
            member_count += sides[i] == side;
        }
        half->tensor_count = member_count;
        if (member_count > 2)
            EK_TRY(ek_group_tensors(trial, part, numbers, member_count, half));
        EK_TRY(dissect(search, half, members, &roots[side]));
        ek_arena_rewind(trial->arena, before);
        if (ek_is_over(forest))
            return EK_OK;
    }
    *root = ek_join(forest, roots[0], roots[1]);
    return EK_OK;
}

ek_status ek_order_by_dissection(ek_trial *trial, bool is_plain, ek_order *order) {
    dissection search = {.least_share = is_plain ? 0.25 : 0.08 + 0.37 * ek_draw(trial)};
    int32_t *tensors, root;
    EK_TRY(ek_plant_forest(trial, order, &search.forest));
    EK_TAKE(trial->arena, tensors, trial->graph->tensor_count);
    for (int32_t i = 0; i < trial->graph->tensor_count; i++)
        tensors[i] = i;
    return dissect(&search, trial->graph, tensors, &root);
}
