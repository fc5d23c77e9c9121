/* Lets the caller stop a long analysis, such as the search for an order, through its progress
 * callback. No arithmetic has been done yet, so the share that is reported is always 0. */
#ifndef EK_BASE_POLL_H
#define EK_BASE_POLL_H

#include "base/error.h"

#include <einkern/contract.h>

typedef struct {
    ek_progress_fn progress; /* may be NULL */
    void *progress_data;
    int64_t steps; /* since it was last called */
} ek_poll;

/* Counts some steps of a few nanoseconds each, and fails with EK_CANCELLED if the callback, which
 * is asked every few milliseconds, says to stop. `poll` may be NULL. */
static inline ek_status ek_poll_after(ek_poll *poll, int64_t steps) {
    if (!poll || !poll->progress || (poll->steps += steps) < 1 << 19)
        return EK_OK;
    poll->steps = 0;
    return poll->progress(poll->progress_data, 0) ? EK_OK : EK_CANCEL();
}

#endif
