/* The progress of a run on several threads. All of them count what they have done, and one tells
 * the caller's callback, which may cancel the run for all. */
#ifndef EK_BACKEND_CPU_THREADS_PROGRESS_H
#define EK_BACKEND_CPU_THREADS_PROGRESS_H

#include "backend/backend.h"

/* A run sets the first three fields, and leaves the rest 0. */
typedef struct {
    ek_progress_fn callback; /* may be NULL, if nothing is reported */
    void *callback_data;
    int64_t volume; /* of the run, in any unit that ek_report() is given too */

    _Atomic bool has_poller, is_cancelled;
    char gap[EK_CACHE_LINE]; /* all threads read the flags, so keep the count off their line */
    _Atomic int64_t volume_done;
} ek_progress;

/* One thread's part in reporting a run. */
typedef struct {
    ek_progress *run;
    bool polls;                     /* this is the thread that calls the callback */
    int64_t poll_volume, next_poll; /* the volume between two calls, and at the next */
    int64_t uncounted;              /* what this thread has done, but not yet added to the run's */
} ek_reporter;

/* For the thread that has `index` in a parallel-for. `work` is the whole run's, in cycles. */
ek_reporter ek_begin_reporting(ek_progress *run, const ek_device *device, int64_t work,
                               int32_t index);

/* Counts some volume as done. Returns false if the run should stop. */
bool ek_report(ek_reporter *reporter, int64_t volume);

#endif
