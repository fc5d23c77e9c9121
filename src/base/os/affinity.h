/* Sets of CPUs, which is what Linux calls hardware threads. */
#ifndef EK_BASE_OS_AFFINITY_H
#define EK_BASE_OS_AFFINITY_H

#include <stdbool.h>
#include <stdint.h>

enum { EK_MOST_CPUS = 8192 };

/* It has the layout of the system's affinity masks. */
typedef struct {
    uint64_t words[EK_MOST_CPUS / 64];
} ek_affinity;

static inline bool ek_has_cpu(const ek_affinity *set, int cpu) {
    return set->words[cpu / 64] >> cpu % 64 & 1;
}

/* A number beyond the set's range is ignored. */
static inline void ek_add_cpu(ek_affinity *set, int64_t cpu) {
    if (cpu >= 0 && cpu < EK_MOST_CPUS)
        set->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

/* The first member from `cpu` on, or EK_MOST_CPUS. */
static inline int ek_next_cpu(const ek_affinity *set, int cpu) {
    while (cpu < EK_MOST_CPUS && !ek_has_cpu(set, cpu))
        cpu = set->words[cpu / 64] >> cpu % 64 ? cpu + 1 : (cpu | 63) + 1;
    return cpu;
}

#endif
