/* An idle block is stored as its address plus the logarithm of its size. So one atomic exchange
 * takes it, and nothing is written to it before its thread uses it. */
#include "backend/scratch.h"

#include "base/arithmetic.h"
#include "base/os/memory.h"

static ek_scratch decode(char *stored) {
    const uintptr_t bits = (uintptr_t)stored % EK_PAGE;
    return stored ? (ek_scratch){stored - bits, INT64_C(1) << bits} : (ek_scratch){0};
}

static ek_scratch take_idle(ek_scratch_store *store, int32_t thread) {
    char *_Atomic *const slots = store->idle[thread % EK_COUNT_OF(store->idle)];
    char *stored = NULL;
    for (int i = 0; i < EK_COUNT_OF(*store->idle) && !stored; i++)
        stored = slots[i] ? atomic_exchange(&slots[i], NULL) : NULL;
    return decode(stored);
}

ek_scratch ek_take_scratch(ek_scratch_store *store, int32_t thread, int64_t bytes) {
    const ek_scratch idle = take_idle(store, thread);
    if (idle.memory && idle.bytes >= bytes)
        return idle;
    ek_unmap_pages(idle.memory, idle.bytes);
    const int64_t whole = ek_power_above(ek_in_whole_pages(bytes));
    return (ek_scratch){ek_map_pages(whole), whole};
}

void ek_return_scratch(ek_scratch_store *store, int32_t thread, ek_scratch scratch) {
    char *_Atomic *const slots = store->idle[thread % EK_COUNT_OF(store->idle)];
    char *stored =
        scratch.memory ? scratch.memory + __builtin_ctzll((uint64_t)scratch.bytes) : NULL;
    for (int i = 0; i < EK_COUNT_OF(*store->idle) && stored; i++)
        stored = atomic_exchange(&slots[i], stored);
    const ek_scratch surplus = decode(stored);
    ek_unmap_pages(surplus.memory, surplus.bytes);
}

void ek_clear_scratch(ek_scratch_store *store) {
    for (int32_t thread = 0; thread < EK_COUNT_OF(store->idle); thread++)
        for (ek_scratch idle; (idle = take_idle(store, thread)).memory;)
            ek_unmap_pages(idle.memory, idle.bytes);
}
