/* The inside of a plan. */
#ifndef EK_RUNTIME_PLAN_H
#define EK_RUNTIME_PLAN_H

#include "runtime/context.h"

#include <einkern/plan.h>

struct ek_plan {
    ek_context *context;
    int inputs;
    /* For three or more inputs. Then there is no entry, and the problem has only its types. */
    ek_sequence *sequence;
    ek_cache_entry *entry; /* NULL if the output has no elements */
    ek_call call;
    ek_span spans[EK_OPERANDS];
    ek_options options;
    ek_problem problem;
};

/* ek_prepare() in place. Such a plan does not hold its context, so a context may keep one. */
ek_status ek_plan_initialise(ek_plan *plan, ek_problem *problem,
                             const ek_view *const views[EK_OPERANDS], const ek_options *options);

/* Lets go of a plan's entry or sequence. */
void ek_plan_release(ek_plan *plan);

/* Turns a plan that was made in place into one for the caller, or else releases it. */
ek_status ek_plan_publish(ek_plan *draft, ek_plan **plan);

#endif
