/* Running the turns of a loop, on one thread or on many. */
#ifndef EK_RUNTIME_SCRIPT_LOOP_H
#define EK_RUNTIME_SCRIPT_LOOP_H

#include "runtime/script/frame.h"

typedef struct {
    const ek_run *run;
    const ek_step *step;
    ek_region scratch;       /* if it is too small, the loop borrows its own */
    ek_progress_fn progress; /* of this step; may be NULL */
    void *progress_data;
    ek_status (*run_turn)(void *argument, const ek_script *body, const ek_run *run);
    void *argument;
    bool may_share; /* turns may run at the same time */
} ek_looping;

ek_status ek_run_loop(const ek_looping *looping);

#endif
