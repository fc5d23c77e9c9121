/* The host's memory: the units that it moves in, and how much of it there is. */
#ifndef EK_BASE_OS_MEMORY_H
#define EK_BASE_OS_MEMORY_H

#include "base/arithmetic.h"

#include <einkern/view.h>

#include <stdbool.h>

enum { EK_CACHE_LINE = 64, EK_PAGE = 4096, EK_HUGE_PAGE = 2 << 20 };

/* The first address at or after `memory` that starts a cache line. */
static inline char *ek_on_cache_line(void *memory) {
    return (char *)memory + (-(uintptr_t)memory & (EK_CACHE_LINE - 1));
}

/* Fails with EK_ERROR_MEMORY if so many more bytes are beyond the machine's memory or the cgroup's
 * limit. The system would promise them all the same, and kill the process once it used them.
 * ek_allocate() checks this itself. */
ek_status ek_check_room(size_t bytes);

/* Rounds up the size of scratch memory. On huge pages a packed block is contiguous in physical
 * memory too, so that it spreads evenly over the sets of the L2 cache. */
static inline int64_t ek_in_whole_pages(int64_t bytes) {
    return ek_round_up(bytes, bytes > EK_HUGE_PAGE / 16 ? EK_HUGE_PAGE : EK_PAGE);
}

/* Pages that no thread has touched yet, or NULL if there is no room for them. It sets no error, and
 * leaves alone the heap, which would give the calling thread an arena. `bytes` is whole pages. */
void *ek_map_pages(int64_t bytes);

/* NULL is ignored. */
void ek_unmap_pages(void *pages, int64_t bytes);

/* The least of the machine's memory, the cgroup's limit and the process's own limits on its address
 * space and its data. It does not depend on what is in use. */
int64_t ek_memory_ceiling(void);

#endif
