/* The inside of a plan. */
#ifndef EK_RUNTIME_PLAN_H
#define EK_RUNTIME_PLAN_H

#include "runtime/memory/placement.h"

#include <einkern/plan.h>

/* All that a run needs if the plan is one small product, and its pointers are sound and apart. */
typedef struct {
    ek_shortcut shortcut;
    const ek_scaling *scaling; /* NULL, or the next */
    uintptr_t misalignment;    /* the bits that no pointer may have */
    /* The shortcut's A or B may overlap C if its pointer + reach - C's is below the range. */
    uintptr_t reach[2], range[2];
    ek_scaling scalars;
} ek_fast_path;

struct ek_plan {
    ek_fast_path fast_path;
    ek_context *context;
    int inputs;
    /* For three or more inputs. Then there is no entry, and the problem has only its types. */
    ek_sequence *sequence;
    ek_cache_entry *entry; /* NULL if the output has no elements */
    ek_call call;
    ek_span spans[EK_OPERANDS];
    bool needs_job;
    bool is_published; /* it is the caller's, rather than made for one call */
    ek_residency where;
    int placement_count; /* the comparisons that chose the engine */
    ek_comparison placement[EK_PLACEMENT_COMPARISONS];
    ek_options options;
    ek_problem problem;
};

/* ek_prepare() in place, in two halves. Such a plan does not hold its context, so a context may
 * keep one. */
ek_status ek_plan_initialise(ek_plan *plan, ek_problem *problem,
                             const ek_view *const views[EK_OPERANDS], const ek_options *options);
ek_status ek_plan_settle_on(ek_plan *plan, ek_engine *engine);

/* Chooses the engine to plan for, and keeps the comparisons in `plan`. */
ek_engine *ek_plan_choose_engine(ek_plan *plan, const ek_demand *demand);

/* What one run of a plan of one or two inputs adds to it. */
typedef struct {
    ek_call call;
    uint8_t accumulator; /* a beta may widen the plan's */
    const ek_options *options;
} ek_run;

/* `options` may be NULL. */
ek_status ek_plan_begin_run(const ek_plan *plan, const ek_options *options, ek_run *run);

/* Runs a plan with an entry, once the call has its data. `engine` may be NULL, as for a job. */
ek_status ek_plan_run_job(const ek_plan *plan, const ek_run *run, const ek_residency *where,
                          ek_engine *engine);

/* Lets go of a plan's entry or sequence. */
void ek_plan_release(ek_plan *plan);

/* Turns a plan that was made in place into one for the caller, or else releases it. */
ek_status ek_plan_publish(ek_plan *draft, ek_plan **plan);

#endif
