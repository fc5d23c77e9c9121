/* The units that memory moves in. */
#ifndef EK_BASE_MEMORY_H
#define EK_BASE_MEMORY_H

#include <einkern/view.h>

#include <stdbool.h>

enum { EK_CACHE_LINE = 64, EK_PAGE = 4096, EK_HUGE_PAGE = 2 << 20 };

#endif
