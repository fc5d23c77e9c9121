/* Listing the memory that will be needed next, for the outer kernel to prefetch while it
 * multiplies.
 *
 * Without prefetching, a thread alternates between waiting for memory, as it packs, and arithmetic.
 * With prefetching the two overlap, and a contraction takes about as long as the slower of them. */
#ifndef EK_BACKEND_CPU_RUN_PREFETCH_H
#define EK_BACKEND_CPU_RUN_PREFETCH_H

#include "backend/cpu/plan/schedule.h"

/* Starts an empty list in `runs`. */
static inline ek_prefetch ek_no_prefetch(ek_run_of_bytes *runs) {
    return (ek_prefetch){.next = runs, .last = runs, .pace = 1};
}

/* Adds a run, if the list, which ends before `limit`, has room. */
static inline void ek_prefetch_run(ek_prefetch *ahead, const ek_run_of_bytes *limit,
                                   const char *begin, int64_t bytes) {
    if (ahead->last < limit)
        *ahead->last++ = (ek_run_of_bytes){(uintptr_t)begin, (uintptr_t)begin + (uintptr_t)bytes};
}

/* Adds a box of an operand that starts at `data`, in memory order. */
void ek_prefetch_box(ek_prefetch *ahead, const ek_run_of_bytes *limit, const ek_problem *problem,
                     int operand, const int64_t *extents, const char *data);

/* The same for a box of a prepacked B, each of whose strips is a run. */
void ek_prefetch_strips(ek_prefetch *ahead, const ek_run_of_bytes *limit, const ek_problem *problem,
                        int operand, const int64_t *extents, const char *data);

/* Spreads a complete list over the time that it takes to multiply m rows by n columns, k deep. */
void ek_set_pace(ek_prefetch *ahead, const ek_schedule *schedule, int64_t m, int64_t n, int64_t k);

#endif
