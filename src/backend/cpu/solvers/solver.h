/* A solver is one way to multiply the blocks of a schedule. It says when it applies, what it needs
 * of the planner, and how it multiplies. The planner knows none of them by name: see list.c. */
#ifndef EK_BACKEND_CPU_SOLVERS_SOLVER_H
#define EK_BACKEND_CPU_SOLVERS_SOLVER_H

#include "backend/cpu/plan/schedule.h"

typedef struct ek_worker ek_worker;

/* The points of planning at which solvers are offered a schedule, and what it has by then. */
typedef enum {
    /* Its form and its problem, whose inputs have changed places if they are going to. */
    EK_BY_TYPES,
    /* Also the order of its dimensions, `flat` and `tile_vectors`. Most solvers belong here. */
    EK_BY_LAYOUT,
    /* All else. A solver of this stage can only take over from one that `is_general`. It inherits
     * that one's needs, and what was packed and blocked for them. */
    EK_BY_BLOCKS
} ek_stage;

struct ek_solver {
    const char *name; /* as ek_plan_info has it */
    ek_form form;
    ek_stage stage;
    bool is_general; /* it takes any problem of its form, and later stages may look for a better */

    /* Whether it can and should multiply this. NULL is yes. */
    bool (*suits)(const ek_planner *planner, const ek_schedule *schedule);

    /* Optional, once it has been chosen: changes the schedule's `needs`, which start as all 0, and
     * its `formats`, which start as panels of the accumulator's type. It may set the tile too. */
    void (*prepare)(const ek_planner *planner, ek_schedule *schedule);

    /* Optional: how it wants weights stored. Returns false if it is not for those types. */
    bool (*stores_weights)(const ek_isa *isa, ek_dtype weights, ek_dtype partner,
                           ek_dtype accumulator, ek_format *format);

    /* Optional: completes an input's format, after the elements have been copied to their lines. */
    void (*finish_packing)(const ek_worker *worker, int input, char *buffer);

    /* Multiplies one block, which may be a batch of products. run/sweep.h has the loops for that.
     */
    void (*multiply)(ek_worker *worker, ek_block *block);

    /* Optional: adds words to the plan's details, such as ", small k". */
    void (*describe)(const ek_schedule *schedule, char *text, size_t capacity);
};

/* Offers a schedule to the solvers of a stage, unless it has one that is not to be replaced. */
void ek_choose_solver(const ek_planner *planner, ek_schedule *schedule, ek_stage stage);

/* The slot of ek_backend. */
ek_format ek_cpu_weights_format(const ek_device *device, ek_dtype weights, ek_dtype partner,
                                ek_dtype accumulator);

#endif
