/* An idle block is stored as its address plus the logarithm of its size. So one atomic exchange
 * takes it, and nothing is written to it before its thread uses it. */
#include "backend/scratch.h"

#include "base/arithmetic.h"
#include "base/os/memory.h"

static ek_scratch exchange(ek_scratch_store *store, int32_t thread, ek_scratch with) {
    char *const stored =
        atomic_exchange(&store->idle[thread % EK_COUNT_OF(store->idle)],
                        with.memory ? with.memory + __builtin_ctzll((uint64_t)with.bytes) : NULL);
    const uintptr_t bits = (uintptr_t)stored % EK_PAGE;
    return stored ? (ek_scratch){stored - bits, INT64_C(1) << bits} : (ek_scratch){0};
}

ek_scratch ek_take_scratch(ek_scratch_store *store, int32_t thread, int64_t bytes) {
    const ek_scratch idle = exchange(store, thread, (ek_scratch){0});
    if (idle.memory && idle.bytes >= bytes)
        return idle;
    ek_unmap_pages(idle.memory, idle.bytes);
    const int64_t whole = ek_power_above(ek_in_whole_pages(bytes));
    return (ek_scratch){ek_map_pages(whole), whole};
}

void ek_return_scratch(ek_scratch_store *store, int32_t thread, ek_scratch scratch) {
    const ek_scratch displaced = exchange(store, thread, scratch);
    ek_unmap_pages(displaced.memory, displaced.bytes);
}

void ek_clear_scratch(ek_scratch_store *store) {
    for (int32_t thread = 0; thread < EK_COUNT_OF(store->idle); thread++)
        if (store->idle[thread])
            ek_return_scratch(store, thread, (ek_scratch){0});
}
