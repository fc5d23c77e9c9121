/* Hashes for tables and for telling things apart. They are not cryptographic. */
#ifndef EK_BASE_HASH_H
#define EK_BASE_HASH_H

#include <stdint.h>
#include <string.h>

static inline uint64_t ek_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15); /* 2^64 over the golden ratio */
    return hash ^ hash >> 32;
}

static inline uint64_t ek_mix_bytes(uint64_t hash, const void *bytes, size_t size) {
    const char *next = bytes;
    uint64_t word;
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = ek_mix(hash, word);
    }
    for (; size > 0; size--)
        hash = ek_mix(hash, (unsigned char)*next++);
    return hash;
}

/* Random bits from consecutive numbers: SplitMix64. */
static inline uint64_t ek_scramble(uint64_t number) {
    uint64_t bits = number * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    return (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
}

#endif
