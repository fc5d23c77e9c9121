/* The cache of sequences. They are made and destroyed outside the lock. */
#include "base/os/lock.h"
#include "runtime/sequence.h"

#include <string.h>

/* Puts a sequence first, over the one at `place`. */
static void push_front(ek_sequence_cache *cache, int place, ek_sequence *sequence) {
    for (; place > 0; place--)
        cache->recent[place] = cache->recent[place - 1];
    cache->recent[0] = sequence;
}

static bool same_key(const ek_sequence_key *a, const ek_sequence_key *b) {
    return a->length == b->length && memcmp(a->words, b->words, a->length * sizeof *a->words) == 0;
}

bool ek_sequence_find(ek_sequence_cache *cache, ek_sequence_key *key, ek_sequence **sequence) {
    ek_lock();
    key->generation = cache->generation;
    int place = 0;
    while (place < cache->count && !same_key(&cache->recent[place]->key, key))
        place++;
    const bool found = place < cache->count;
    if (found) {
        *sequence = cache->recent[place];
        (*sequence)->holders++;
        push_front(cache, place, *sequence);
    }
    ek_unlock();
    return found;
}

/* How many of the most recent sequences are within the bounds. */
static int count_worth_keeping(const ek_sequence_cache *cache) {
    int64_t steps = cache->recent[0]->count;
    int count = 1;
    for (; count < cache->count && count < EK_CACHED_SEQUENCES; count++) {
        steps += cache->recent[count]->count;
        if (steps > EK_CACHED_STEPS)
            break;
    }
    return count;
}

/* Unlocks the cache with only its first `count` sequences left. */
static void truncate_and_unlock(ek_sequence_cache *cache, int count) {
    const ek_sequence_cache old = *cache;
    cache->count = count;
    ek_unlock();
    for (int i = count; i < old.count; i++)
        ek_sequence_release(old.recent[i]);
}

void ek_sequence_remember(ek_sequence_cache *cache, ek_sequence_key key, ek_sequence *sequence) {
    sequence->key = key;
    ek_lock();
    if (cache->generation != key.generation) {
        ek_unlock();
        return;
    }
    sequence->holders++;
    push_front(cache, cache->count++, sequence);
    truncate_and_unlock(cache, count_worth_keeping(cache));
}

void ek_sequence_cache_clear(ek_sequence_cache *cache) {
    ek_lock();
    cache->generation++;
    truncate_and_unlock(cache, 0);
}
