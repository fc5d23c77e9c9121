/* The units that memory moves in. */
#ifndef EK_BASE_MEMORY_H
#define EK_BASE_MEMORY_H

#include <einkern/view.h>

#include <stdbool.h>

enum { EK_CACHE_LINE = 64, EK_PAGE = 4096, EK_HUGE_PAGE = 2 << 20 };

/* The first address from there on that starts a cache line. */
static inline char *ek_on_cache_line(void *memory) {
    return (char *)memory + (-(uintptr_t)memory & (EK_CACHE_LINE - 1));
}

#endif
