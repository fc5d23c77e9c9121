/* The heap of candidates. */
#include "compile/order/heap.h"

enum { PUSH_TICKS = 12, LEVEL_TICKS = 6 };

ek_status ek_heap_push(ek_trial *trial, ek_heap *heap, ek_candidate candidate) {
    if (heap->count == heap->capacity) {
        const ek_candidate *const old = heap->items;
        heap->capacity = 2 * heap->capacity + 64;
        EK_TAKE(trial->arena, heap->items, heap->capacity);
        if (old)
            memcpy(heap->items, old, (size_t)heap->count * sizeof *old);
    }
    ek_candidate *const items = heap->items;
    int64_t place = heap->count++;
    for (; place > 0 && candidate.score < items[(place - 1) / 2].score; place = (place - 1) / 2)
        items[place] = items[(place - 1) / 2];
    items[place] = candidate;
    trial->ticks += PUSH_TICKS;
    return EK_OK;
}

ek_candidate ek_heap_pop(ek_trial *trial, ek_heap *heap) {
    ek_candidate *const items = heap->items;
    const ek_candidate best = items[0], last = items[--heap->count];
    int64_t place = 0;
    for (int64_t child = 1; child < heap->count; place = child, child = 2 * child + 1) {
        child += child + 1 < heap->count && items[child + 1].score < items[child].score;
        if (last.score <= items[child].score)
            break;
        items[place] = items[child];
        trial->ticks += LEVEL_TICKS;
    }
    items[place] = last;
    return best;
}
