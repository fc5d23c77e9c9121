/* A bounded cache from canonical problems to their plans. The least recently used goes first. */
#ifndef EK_RUNTIME_CACHE_H
#define EK_RUNTIME_CACHE_H

#include "backend/backend.h"

/* It lasts while the cache or anyone else holds it. */
typedef struct {
    _Atomic int holders;
    const ek_backend *backend;
    ek_backend_plan *plan;
    ek_problem problem;
} ek_cache_entry;

enum { EK_CACHE_SETS = 64, EK_CACHE_WAYS = 8 };

/* Empty when all zero. */
typedef struct {
    uint64_t generation;                                   /* how often it has been cleared */
    ek_cache_entry *entries[EK_CACHE_SETS][EK_CACHE_WAYS]; /* each set's most recent first */
} ek_cache;

/* Finds a problem's plan, or makes it. Give it back with ek_cache_release(). */
ek_status ek_cache_acquire(ek_cache *cache, const ek_device *device, const ek_problem *problem,
                           ek_cache_entry **entry);

void ek_cache_release(ek_cache_entry *entry);

/* Forgets every plan, those that are being made too. */
void ek_cache_clear(ek_cache *cache);

#endif
