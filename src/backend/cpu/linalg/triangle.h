/* TRSM and TRMM for a small triangle T: solving with it, or applying it, to C in place.
 *
 * C's columns do not depend on each other, so vectors run along them and threads take panels of
 * them. Within a panel, the rows go a tile at a time. For a lower T of 5 rows, tiles of 2 rows and
 * panels of 3 columns:
 *
 *                   T              panel 0   panel 1
 *     tile 0    d . . . .           c c c  |  c c c
 *     tile 1    o d . . .           c c c  |  c c c
 *               o d d . .           c c c  |  c c c
 *     tile 2    o o o d .           c c c  |  c c c
 *               o o o d d           c c c  |  c c c
 *
 * The elements o are an ordinary product with other rows of the panel, for the outer kernel. Only
 * the corners d need kernels of their own. A solve starts at the tip, tile 0, so that the other
 * rows are already solved. A product ends there, so that they are still unchanged.
 *
 * The scratch memory has what is packed of these, each as m rows:
 *
 *     | T, rows of t_pitch | thread 0's panel, rows of pitch | thread 1's panel | ...
 *
 * Of T only the elements o are copied, each to its own row and column. */
#ifndef EK_BACKEND_CPU_LINALG_TRIANGLE_H
#define EK_BACKEND_CPU_LINALG_TRIANGLE_H

#include "backend/cpu/plan/strategy.h"

typedef struct {
    int vectors; /* in a row of a register tile */
    int64_t panel_columns;
    int64_t t_pitch, pitch; /* elements between rows of packed T and panels; 0 if in place */
    int32_t threads;
    int64_t shared_bytes, thread_bytes; /* of scratch memory: for T, and for a thread's panel */
} ek_panels;

/* With `on_stack`, the plan has one thread and needs at most EK_STACK_BYTES. */
ek_panels ek_plan_panels(const ek_planner *planner, const ek_problem *problem, int32_t threads,
                         bool on_stack);

/* `scratch` is aligned to a cache line. If the call has a store, it needs only thread 0's panel. */
void ek_run_panels(const ek_device *device, const ek_problem *problem, const ek_panels *panels,
                   const ek_call *call, char *scratch);

#endif
