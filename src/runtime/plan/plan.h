/* The inside of a plan. */
#ifndef EK_RUNTIME_PLAN_PLAN_H
#define EK_RUNTIME_PLAN_PLAN_H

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

/* The comparisons that chose an engine. */
typedef struct {
    int count;
    ek_comparison comparisons[EK_PLACEMENT_COMPARISONS];
} ek_placement;

typedef struct ek_listing ek_listing;

struct ek_plan {
    ek_fast_path fast_path;
    ek_context *context;
    int inputs;
    ek_cached *held;             /* what has the solution or the listing, or NULL */
    const ek_solution *solution; /* for one or two inputs, unless the output has no elements */
    const ek_listing *listing;   /* for more. Then the problem has only its types. */
    const ek_problem *problem;
    ek_call call;
    ek_span spans[EK_OPERANDS];
    bool needs_job;
    bool is_published; /* it is the caller's, rather than made for one call */
    ek_residency where;
    ek_placement placement;
    ek_options options;
};

/* Chooses the engine to plan for. */
ek_engine *ek_place_plan(ek_context *context, const ek_demand *demand, ek_placement *placement);

/* Turns a plan that was made in place into one for the caller, which holds its context. If that
 * fails, it releases what the draft holds. */
ek_status ek_plan_publish(const ek_plan *draft, ek_plan **plan);

/* What one run adds to a plan. */
typedef struct {
    ek_call call;
    uint8_t accumulator; /* a beta may widen the plan's */
    const ek_options *options;
} ek_plan_call;

/* `options` may be NULL. */
ek_status ek_begin_plan_call(const ek_plan *plan, const ek_options *options, ek_plan_call *run);

#endif
