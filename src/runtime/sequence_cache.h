/* A bounded cache of sequences, so that a repeated call does not search for its order again. The
 * least recently used goes first. */
#ifndef EK_RUNTIME_SEQUENCE_CACHE_H
#define EK_RUNTIME_SEQUENCE_CACHE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ek_sequence ek_sequence;

/* Whatever a front end needs to tell one call from another. */
typedef struct {
    size_t length;
    int64_t *words;      /* from malloc() */
    uint64_t generation; /* the cache's, when this was not found in it */
} ek_sequence_key;

/* The newest sequence is kept even if it alone has more steps. A step takes about 3 KiB. */
enum { EK_CACHED_SEQUENCES = 64, EK_CACHED_STEPS = 4096 };

/* Empty when all zero. */
typedef struct {
    uint64_t generation; /* how often it has been cleared */
    int count;
    ek_sequence *recent[EK_CACHED_SEQUENCES + 1]; /* the most recent first */
} ek_sequence_cache;

/* Returns false, or gives a sequence for ek_sequence_release(). */
bool ek_sequence_find(ek_sequence_cache *cache, ek_sequence_key *key, ek_sequence **sequence);

/* Adds a new sequence under a key that was not found. The key's words now belong to it. */
void ek_sequence_remember(ek_sequence_cache *cache, ek_sequence_key key, ek_sequence *sequence);

/* Forgets every sequence, those that are being made too. */
void ek_sequence_cache_clear(ek_sequence_cache *cache);

#endif
