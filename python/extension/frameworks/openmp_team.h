/* Running the library's parallel work on PyTorch's own OpenMP threads.
 *
 * After each of PyTorch's operations its threads spin for milliseconds, waiting for the next. A
 * second pool would have to share the cores with them, whereas they start on our work at once. */
#ifndef EINKERN_PYTHON_OPENMP_TEAM_H
#define EINKERN_PYTHON_OPENMP_TEAM_H

#include "prelude.h"

/* GOMP_parallel(), which the runtimes of GCC, LLVM and Intel all have. */
typedef void (*parallel_region)(void (*body)(void *), void *data, unsigned threads, unsigned flags);

/* The CPU's context with so many threads, made on first use and kept until the process ends. With a
 * NULL `region` they are the library's own. It needs the GIL. */
bool find_team_context(parallel_region region, int32_t threads, ek_context **context);

#endif
