/* Random numbers that are the same on every machine: SplitMix64. */
#ifndef TESTS_SUPPORT_RANDOM_H
#define TESTS_SUPPORT_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t state; /* any seed will do */
} generator;

static inline uint64_t random_bits(generator *random) {
    uint64_t bits = random->state += 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}

/* Both ends are included. */
static inline int64_t random_between(generator *random, int64_t low, int64_t high) {
    const uint64_t bits = random_bits(random);
    return high > low ? low + (int64_t)(bits % ((uint64_t)(high - low) + 1)) : low;
}

static inline bool one_in(generator *random, int64_t n) {
    return random_between(random, 1, n) == 1;
}

/* Between two positive numbers, with every octave about as likely as any other. */
static inline int64_t random_magnitude(generator *random, int64_t low, int64_t high) {
    const int64_t octaves = 63 - __builtin_clzll((uint64_t)(high / low));
    const int64_t top = high >> random_between(random, 0, octaves);
    return random_between(random, top / 2 >= low ? top / 2 + 1 : low, top);
}

/* Fills `order` with 0 to count - 1, shuffled. */
static inline void random_order(generator *random, int count, int *order) {
    for (int i = 0; i < count; i++) {
        const int j = (int)random_between(random, 0, i);
        order[i] = i == j ? i : order[j];
        order[j] = i;
    }
}

#endif
