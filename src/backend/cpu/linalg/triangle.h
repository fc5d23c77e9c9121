/* A small triangle that is solved with, or applied to, C in place.
 *
 * C's columns do not depend on each other, so vectors run along them and threads take panels of
 * them. Within a panel, each tile of rows takes what it needs of the other rows through the outer
 * kernel, and only the triangle's corner tile needs a kernel of its own. */
#ifndef EK_BACKEND_CPU_LINALG_TRIANGLE_H
#define EK_BACKEND_CPU_LINALG_TRIANGLE_H

#include "backend/cpu/plan/strategy.h"

typedef struct {
    int vectors; /* in a row of a register tile */
    int64_t panel_columns;
    int64_t t_pitch, pitch; /* the rows of a packed triangle and a packed panel, or 0 for none */
    int32_t threads;
    int64_t bytes; /* of scratch memory */
} ek_panels;

/* With `on_stack` it takes one thread and at most EK_STACK_BYTES. */
ek_panels ek_plan_panels(const ek_planner *planner, const ek_problem *problem, int32_t threads,
                         bool on_stack);

/* `scratch` is aligned to a cache line. */
void ek_run_panels(const ek_device *device, const ek_problem *problem, const ek_panels *panels,
                   const ek_call *call, char *scratch);

#endif
