/* A listing: a script of the caller's, with what ek_plan_get_info() and ek_plan_list_steps() say of
 * it. That of a network can also be run as a plan. */
#ifndef EK_RUNTIME_PLAN_LISTING_H
#define EK_RUNTIME_PLAN_LISTING_H

#include "runtime/plan/plan.h"
#include "runtime/script/replay.h"

struct ek_listing {
    ek_script script;
    ek_plan_info info;
    char details[96];
    ek_plan_step *steps;
    ek_placement placement;

    /* The rest are for running. Only the last step writes to the output, so only that has alpha and
     * beta, and only that need mind an overlap. */
    ek_slot *slots; /* the inputs and then the output, unbound and without their data; or NULL */
    int32_t inputs;
    bool needs_jobs;
    const ek_step *last;
    ek_span spans[EK_OPERANDS]; /* the last step's */
    ek_replayer *replayer;      /* of the steps before it, or NULL */
};

/* Describes a script that is finished. The front end adds each step's operands and spec. */
ek_status ek_list_script(ek_context *context, const ek_device *device, const char *strategy,
                         ek_arena *arena, ek_listing *listing);

/* Takes an entry whose value is a listing, with a script of products whose intermediates are
 * placed. Chooses its engine, finishes and describes it, and makes it ready to run on views like
 * these. */
ek_status ek_prepare_listing(const ek_plan *plan, const ek_view *inputs, const ek_view *output,
                             ek_cached *entry);

ek_status ek_run_listing(const ek_plan *plan, const void *const *inputs, void *output,
                         const ek_plan_call *given);

#endif
