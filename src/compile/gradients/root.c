/* A walk from the top numbers the pairs downwards, so each comes after all that are below it. Nodes
 * have the numbers of the einsum's operands, and the cotangent has the next. */
#include "compile/gradients/root.h"

typedef struct {
    int32_t node, above;
    int32_t *number; /* where its new number goes */
} visit;

ek_status ek_hang_from(int32_t top, int32_t inputs, const ek_pair *pairs, ek_arena *arena,
                       ek_pair **hung) {
    const int32_t root = 2 * inputs - 2, cotangent = root + 1;
    int32_t *consumers, next = root, unused;
    visit *stack;
    EK_TAKE(arena, *hung, inputs - 1);
    EK_TAKE(arena, consumers, root + 1);
    EK_TAKE(arena, stack, inputs);
    for (int32_t made = inputs; made <= root; made++)
        for (int side = 0; side < 2; side++)
            consumers[pairs[made - inputs].operands[side]] = made;
    consumers[root] = cotangent;

    int depth = 0;
    stack[depth++] =
        top < inputs ? (visit){consumers[top], top, &unused} : (visit){root, cotangent, &unused};
    while (depth > 0) {
        const visit at = stack[--depth];
        if (at.node < inputs || at.node == cotangent) {
            *at.number = at.node < inputs ? at.node : top;
            continue;
        }
        *at.number = next;
        int32_t *const numbers = (*hung)[next-- - inputs].operands, below[2];
        for (int side = 0; side < 2; side++) {
            const int32_t source = pairs[at.node - inputs].operands[side];
            below[side] = source == at.above ? consumers[at.node] : source;
        }
        const int earlier = below[1] < below[0]; /* stays so, which keeps the order lean */
        stack[depth++] = (visit){below[earlier], at.node, &numbers[earlier]};
        stack[depth++] = (visit){below[!earlier], at.node, &numbers[!earlier]};
    }
    return EK_OK;
}
