/* The plan cache. Plans are made and destroyed outside the lock. */
#include "runtime/cache.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/os/lock.h"

#include <stdlib.h>
#include <string.h>

/* Puts `entry` first in a set, and returns what was in `way`. */
static ek_cache_entry *push_front(ek_cache_entry **set, int way, ek_cache_entry *entry) {
    ek_cache_entry *const displaced = set[way];
    for (; way > 0; way--)
        set[way] = set[way - 1];
    set[0] = entry;
    return displaced;
}

static ek_cache_entry *find(ek_cache_entry **set, const ek_problem *problem) {
    for (int way = 0; way < EK_CACHE_WAYS && set[way]; way++)
        if (memcmp(&set[way]->problem, problem, ek_problem_size(problem)) == 0) {
            set[way]->holders++;
            return push_front(set, way, set[way]);
        }
    return NULL;
}

static ek_status create(const ek_device *device, const ek_problem *problem,
                        ek_cache_entry **created) {
    ek_cache_entry *const entry = calloc(1, sizeof *entry);
    if (!entry)
        return EK_FAIL(EK_ERROR_MEMORY, "out of memory: cannot allocate a plan");
    const ek_status status = device->backend->plan(device, problem, &entry->plan);
    if (status != EK_OK) {
        free(entry);
        return status;
    }
    atomic_init(&entry->holders, 1);
    entry->backend = device->backend;
    memcpy(&entry->problem, problem, ek_problem_size(problem));
    *created = entry;
    return EK_OK;
}

ek_status ek_cache_acquire(ek_cache *cache, const ek_device *device, const ek_problem *problem,
                           ek_cache_entry **entry) {
    ek_cache_entry **const set =
        cache->entries[ek_mix_bytes(0, problem, ek_problem_size(problem)) % EK_CACHE_SETS];
    ek_lock();
    const uint64_t generation = cache->generation;
    *entry = find(set, problem);
    ek_unlock();
    if (*entry)
        return EK_OK;

    EK_TRY(create(device, problem, entry));
    ek_cache_entry *evicted = NULL;
    ek_lock();
    if (cache->generation == generation) {
        (*entry)->holders++;
        evicted = push_front(set, EK_CACHE_WAYS - 1, *entry);
    }
    ek_unlock();
    ek_cache_release(evicted);
    return EK_OK;
}

void ek_cache_release(ek_cache_entry *entry) {
    if (entry && --entry->holders == 0) {
        entry->backend->destroy_plan(entry->plan);
        free(entry);
    }
}

void ek_cache_clear(ek_cache *cache) {
    ek_lock();
    const ek_cache old = *cache;
    *cache = (ek_cache){.generation = old.generation + 1};
    ek_unlock();
    for (int set = 0; set < EK_CACHE_SETS; set++)
        for (int way = 0; way < EK_CACHE_WAYS; way++)
            ek_cache_release(old.entries[set][way]);
}
